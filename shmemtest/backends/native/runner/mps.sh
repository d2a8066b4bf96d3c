#!/bin/sh
# Keeps a private MPS daemon until a line arrives or standard input closes, as it does when
# shmemtest is killed. $1 is the control program; the daemon's folders are in the environment.
control=$1
"$control" -d </dev/null >&2 || exit 1
echo ready
read -r _
daemon=$(cat "$CUDA_MPS_PIPE_DIRECTORY/nvidia-cuda-mps-control.pid")
servers=$(echo get_server_list | timeout 5 "$control" | grep -x '[0-9][0-9]*')
# A server outlives a client that was killed in mid-kernel, unless it is forced.
echo 'quit -t 1' | timeout 10 "$control" >&2 || kill -KILL $servers "$daemon"
