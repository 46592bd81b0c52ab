#!/bin/sh
# Links main.c for the MPS2 AN500 board, held to 1 MB of flash and 320 KB of RAM. FOLDER holds
# model.h, and receives firmware.elf.
set -eu
if [ $# -lt 3 ]; then
    echo "usage: build.sh SPLICE_BUILD_DIR FOLDER ARENA_BYTES [COMPILER_OPTION...]" >&2
    exit 2
fi
here=$(dirname "$0") build=$1 folder=$2 arena=$3
shift 3

arm-none-eabi-gcc -std=c11 -Os -Wall -Wextra -mcpu=cortex-m7 -mthumb -mfloat-abi=hard -mfpu=fpv5-d16 \
    --specs=picolibc.specs --oslib=semihost --crt0=semihost \
    -I"$here/../../include" -I"$here/../../vendors" -I"$folder" -DARENA_BYTES="$arena" "$@" \
    -Wl,--defsym=__flash=0,--defsym=__flash_size=1M \
    -Wl,--defsym=__ram=0x20000000,--defsym=__ram_size=320K,--defsym=__stack_size=12K \
    -Wl,--gc-sections -T picolibc.ld "$here/main.c" \
    "$build/dispatch_core/libsplice_core.a" \
    "$build/vendors/reference/libsplice_vendor_reference.a" \
    "$build/vendors/libsplice_kit.a" -lm -o "$folder/firmware.elf"
