#!/usr/bin/env bash
exec /usr/bin/python3 -B -m bench.run "$@"
