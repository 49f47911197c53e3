#!/usr/bin/env bash
exec /usr/bin/python3 -B tests/real_hosts/real_hosts.py packaging/pmcsdk.tar "$@"
