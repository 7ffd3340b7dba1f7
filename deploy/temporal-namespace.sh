#!/bin/sh
# Creates the namespace, with 30 days' retention, unless it exists.
set -eu
until temporal operator cluster health; do sleep 1; done
temporal operator namespace describe --namespace default ||
  temporal operator namespace create --namespace default --retention 720h
