#!/bin/sh
/usr/lib/outfitter-udev/early-rules || true
