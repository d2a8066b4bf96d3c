#!/bin/sh
# Keeps a private MPS daemon until a line arrives or standard input closes, as it does when
# shmemtest is killed. $1 is the control program; the daemon's folders are in the environment,
# and within $2, which is removed at the end.
control=$1
folder=$2

quit() {
    daemon=$(cat "$CUDA_MPS_PIPE_DIRECTORY/nvidia-cuda-mps-control.pid")
    servers=$(echo get_server_list | timeout -k 1 5 "$control" | grep -x '[0-9][0-9]*')
    # A server outlives a client that was killed in mid-kernel, unless it is forced.
    echo 'quit -t 1' | timeout -k 1 10 "$control" >/dev/null || kill -KILL $servers "$daemon"
}

trap 'rm -rf "$folder"' EXIT
trap 'quit; exit 1' TERM # the daemon has left our process group, and so gets no signal
"$control" -d </dev/null >"$folder/output" 2>&1 || { head -c 4000 "$folder/output"; exit 1; }
echo ready
read -r _
quit
