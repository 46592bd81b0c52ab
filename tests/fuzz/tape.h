/* Recorded frames of the remote protocol, as a source to read them from. */
#ifndef SPLICE_TESTS_TAPE_H
#define SPLICE_TESTS_TAPE_H

#include "fuzz.h"
#include "remote/frame.h"

typedef struct Tape {
    const uint8_t *bytes;
    size_t left;
} Tape;

static inline size_t tape_play(void *context, void *bytes, size_t size) {
    Tape *tape = context;
    size = size < tape->left ? size : tape->left;
    memcpy(bytes, tape->bytes, size);
    *tape = (Tape){tape->bytes + size, tape->left - size};
    return size;
}

/* The next frame's message, where it lies on the tape. NULL at the end, or at a broken frame. */
static inline const uint8_t *tape_next(Tape *tape, FrameHeader *header) {
    const FrameSource source = {tape, tape_play, NULL};
    if (frame_read_header(&source, header) != FRAME_GOOD) {
        return NULL;
    }
    const uint8_t *message = tape->bytes;
    return frame_read_message(&source, header->size, NULL) == FRAME_GOOD ? message : NULL;
}

#endif
