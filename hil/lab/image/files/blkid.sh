#!/bin/sh
# Only `blkid -L LABEL ...`, with which Tempest finds the config drive.
exec findfs "LABEL=$2"
