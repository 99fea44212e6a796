//===- OldGlibc.c - What glibc 2.28 lacks ---------------------------------===//
// SPDX-License-Identifier: Apache-2.0
//
// The archives of LLVM, libstdc++ and libgcc were compiled for a newer glibc.
//
//===----------------------------------------------------------------------===//

#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

/// False is always safe.
char __libc_single_threaded = 0;

uint32_t arc4random(void) {
  uint32_t number;
  if (getentropy(&number, sizeof number) != 0)
    abort();
  return number;
}

/// Only LLVM's timers ask.
struct mallinfo2 mallinfo2(void) { return (struct mallinfo2){0}; }

/// `dlfo_map_start` holds the address that is looked for.
static int findFrames(struct dl_phdr_info *object, size_t size, void *data) {
  struct dl_find_object *result = data;
  ElfW(Addr) offset = (ElfW(Addr))result->dlfo_map_start - object->dlpi_addr;
  int holdsAddress = 0;
  result->dlfo_eh_frame = NULL;
  for (int index = 0; index < object->dlpi_phnum; ++index) {
    const ElfW(Phdr) *segment = &object->dlpi_phdr[index];
    if (segment->p_type == PT_GNU_EH_FRAME)
      result->dlfo_eh_frame = (void *)(object->dlpi_addr + segment->p_vaddr);
    holdsAddress |= segment->p_type == PT_LOAD &&
                    offset - segment->p_vaddr < segment->p_memsz;
  }
  return holdsAddress;
}

/// The unwinder reads only `dlfo_eh_frame`.
int _dl_find_object(void *address, struct dl_find_object *result) {
  result->dlfo_map_start = address;
  return dl_iterate_phdr(findFrames, result) ? 0 : -1;
}
