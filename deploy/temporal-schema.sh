#!/bin/sh
# Creates Temporal's two databases and brings their schemas up to date. It is safe to run again.
set -eu
for pair in temporal:temporal temporal_visibility:visibility; do
  sql="temporal-sql-tool --plugin postgres12 --ep postgres -p 5432 -u retinue --db ${pair%:*}"
  $sql create
  $sql setup-schema -v 0.0
  $sql update-schema -d "/etc/temporal/schema/postgresql/v12/${pair#*:}/versioned"
done
