#!/bin/sh
# Stands in for ssh: runs mpirun's command in the far namespace, under a host name of its own.
shift
exec ip netns exec "$FAR_NAMESPACE" unshare --uts sh -c "echo far >/proc/sys/kernel/hostname; $*"
