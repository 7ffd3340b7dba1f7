"""One turn of an agent: compose the request, afford it, stream it, save the reply."""
