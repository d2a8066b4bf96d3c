#!/bin/sh
# Installs the stand-in in a folder, laid out as the real libraries are:
#     install.sh DIR
#     shmemtest run --backend aclshmem --option root=DIR/shmem --option cann=DIR/cann
# As with the real libraries, none says where those that it needs are to be found.
set -eu
here=$(dirname "$0")
prefix=$1
mkdir -p "$prefix/cann/lib64" "$prefix/shmem/lib"
cp -r "$here/cann" "$here/shmem" "$prefix"

library() {
    output=$1
    shift
    g++ -std=c++17 -Wall -Wextra -Werror -pthread -shared -fPIC -fvisibility=hidden \
        -I"$prefix/cann/include" -I"$prefix/shmem/include" -L"$prefix/cann/lib64" \
        -Wl,--no-undefined -o "$prefix/$output" "$@"
}

library cann/lib64/libruntime.so "$here/src/device.cpp"
library cann/lib64/libacl_rt.so "$here/src/acl.cpp" -lruntime
library shmem/lib/libshmem.so "$here/src/startup.cpp" "$here/src/heap.cpp" "$here/src/teams.cpp" \
    "$here/src/kernels.cpp" -lacl_rt -lruntime
