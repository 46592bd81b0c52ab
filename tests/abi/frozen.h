/* What a release's assertions.c is written in. It is only compiled, for 64 and for 32 bits. */
#ifndef SPLICE_TESTS_FROZEN_H
#define SPLICE_TESTS_FROZEN_H

#include <stddef.h>

#define HOLDS(condition, what) _Static_assert(condition, what " has changed");
#define BY_WIDTH(wide, narrow) (sizeof(void *) == 8 ? (wide) : (narrow))

/* NOLINTBEGIN(bugprone-macro-parentheses): some arguments are types. */
#define CONSTANT(name, value) HOLDS(name == (value), #name)
#define STRING(name, value) HOLDS(__builtin_strcmp(name, value) == 0, #name)
#define VERSION(name, least) HOLDS(name >= (least) && name >> 16 == (least) >> 16, #name)

/* Of a typedef, a function or a variable. */
#define TYPE(name, ...) HOLDS(__builtin_types_compatible_p(__typeof__(name), __VA_ARGS__), #name)

/* A member of a struct that is only source code, and so may move. */
#define MEMBER(Struct, name, ...)                                                                  \
    HOLDS(__builtin_types_compatible_p(__typeof__(((Struct *)0)->name), __VA_ARGS__),              \
          "the type of " #Struct "." #name)

#define FIELD(Struct, name, wide, narrow, ...)                                                     \
    MEMBER(Struct, name, __VA_ARGS__)                                                              \
    HOLDS(offsetof(Struct, name) == BY_WIDTH(wide, narrow), "the place of " #Struct "." #name)

/* Of a struct that has no `struct_size`, and so never grows. */
#define SIZE(Struct, wide, narrow) HOLDS(sizeof(Struct) == BY_WIDTH(wide, narrow), #Struct)
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
