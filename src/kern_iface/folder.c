#include "src/kern_iface/folder.h"

#include "src/kern_iface/sys.h"

#include <dirent.h>
#include <fcntl.h>

bool pmcsdk_each_in_folder(const char *path, name_visitor *visit, void *argument)
{
    const long fd = SYS(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    _Alignas(struct dirent64) char entries[1024] = {0};
    long bytes = fd;

    while (fd >= 0 && (bytes = SYS(getdents64, fd, entries, sizeof entries)) > 0) {
        for (long at = 0; at < bytes;) {
            const struct dirent64 *entry = (const struct dirent64 *)(entries + at);

            visit(entry->d_name, argument);
            at += entry->d_reclen;
        }
    }
    if (fd >= 0)
        SYS(close, fd);
    return bytes == 0;
}
