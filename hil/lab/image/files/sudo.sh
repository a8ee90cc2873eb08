#!/bin/sh
# Every login is root already.
while [ "${1#-}" != "$1" ]; do shift; done
exec "$@"
