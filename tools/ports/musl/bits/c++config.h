/* Makes the headers of Debian's libstdc++, which are for glibc, fit musl. Only the tests need C++.
 */
#ifndef MUSL_CXX_CONFIG_H
#define MUSL_CXX_CONFIG_H

#define __GLIBC_PREREQ(major, minor) 0
typedef struct __locale_struct *__locale_t;

/* The bits of glibc's table of characters, which musl also has. */
enum {
    _ISblank = 0x1,
    _IScntrl = 0x2,
    _ISpunct = 0x4,
    _ISalnum = 0x8,
    _ISupper = 0x100,
    _ISlower = 0x200,
    _ISalpha = 0x400,
    _ISdigit = 0x800,
    _ISxdigit = 0x1000,
    _ISspace = 0x2000,
    _ISprint = 0x4000,
    _ISgraph = 0x8000
};

#include_next <bits/c++config.h>

#undef _GLIBCXX_USE_PTHREAD_COND_CLOCKWAIT
#undef _GLIBCXX_USE_PTHREAD_MUTEX_CLOCKLOCK
#undef _GLIBCXX_USE_PTHREAD_RWLOCK_CLOCKLOCK

#endif
