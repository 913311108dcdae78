/*
 * hostfs ROOT DIRECTORY SOCKET MOUNTPOINT: mounts DIRECTORY (/sys, or one under /proc) of the simulated host in ROOT.
 *
 * Reads come from the files, uncached. A write changes no file: it goes to SOCKET as "PATH\0VALUE", and one byte, the
 * errno, comes back. Until then the writer cannot be killed, as in a real driver's unbind.
 */
#define _GNU_SOURCE
#define FUSE_USE_VERSION 31
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fuse.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static const char *root, *directory;
static struct sockaddr_un simulator = {.sun_family = AF_UNIX};

#define BACKING(path) backing((char[PATH_MAX]){0}, path)

static const char *backing(char *buffer, const char *path)
{
    snprintf(buffer, PATH_MAX, "%s%s%s", root, directory, path);
    return buffer;
}

static void *on_init(struct fuse_conn_info *connection, struct fuse_config *config)
{
    (void)connection;
    /* A remembered name cannot mislead: each use of it asks us again, and no name changes its type. */
    config->entry_timeout = 3600;
    config->attr_timeout = config->negative_timeout = 0;
    config->no_rofd_flush = 1;
    config->direct_io = 1;
    return NULL;
}

static int on_getattr(const char *path, struct stat *status, struct fuse_file_info *file)
{
    (void)file;
    if (lstat(BACKING(path), status) < 0)
        return -errno;
    /* The simulator shows an attribute that blocks as a FIFO, which the kernel would serve without us. */
    if (S_ISFIFO(status->st_mode))
        status->st_mode = S_IFREG | 0644;
    return 0;
}

static int on_readlink(const char *path, char *target, size_t size)
{
    ssize_t length = readlink(BACKING(path), target, size - 1);
    if (length < 0)
        return -errno;
    target[length] = '\0';
    return 0;
}

static int on_readdir(const char *path, void *listing, fuse_fill_dir_t add, off_t offset, struct fuse_file_info *file,
                      enum fuse_readdir_flags flags)
{
    (void)offset, (void)file, (void)flags;
    DIR *entries = opendir(BACKING(path));
    if (!entries)
        return -errno;
    for (struct dirent *entry; (entry = readdir(entries));)
        add(listing, entry->d_name, NULL, 0, 0);
    closedir(entries);
    return 0;
}

static int on_open(const char *path, struct fuse_file_info *file)
{
    int descriptor = open(BACKING(path), (file->flags & O_ACCMODE) == O_WRONLY ? O_PATH : O_RDONLY);
    if (descriptor < 0)
        return -errno;
    file->fh = descriptor;
    return 0;
}

/* sysfs's answer to O_CREAT on an attribute that does not exist. */
static int on_create(const char *path, mode_t mode, struct fuse_file_info *file)
{
    (void)path, (void)mode, (void)file;
    return -EACCES;
}

static int on_read(const char *path, char *buffer, size_t size, off_t offset, struct fuse_file_info *file)
{
    (void)path;
    ssize_t length = pread(file->fh, buffer, size, offset);
    if (length < 0 && errno == ESPIPE)
        length = read(file->fh, buffer, size);
    return length < 0 ? -errno : length;
}

static int on_write(const char *path, const char *value, size_t size, off_t offset, struct fuse_file_info *file)
{
    (void)offset, (void)file;
    unsigned char answer;
    int peer = socket(AF_UNIX, SOCK_STREAM, 0);
    if (peer < 0)
        return -errno;
    if (connect(peer, (struct sockaddr *)&simulator, sizeof simulator) < 0 ||
        dprintf(peer, "%s%s%c", directory, path, '\0') < 0 || write(peer, value, size) != (ssize_t)size ||
        shutdown(peer, SHUT_WR) < 0 || read(peer, &answer, 1) != 1)
        answer = EIO;
    close(peer);
    return answer ? -answer : (int)size;
}

static int on_release(const char *path, struct fuse_file_info *file)
{
    (void)path;
    close(file->fh);
    return 0;
}

int main(int count, char **arguments)
{
    static const struct fuse_operations operations = {
        .init = on_init, .getattr = on_getattr, .readlink = on_readlink, .readdir = on_readdir, .open = on_open,
        .create = on_create, .read = on_read, .write = on_write, .release = on_release,
    };
    if (count != 5 || strlen(arguments[3]) >= sizeof simulator.sun_path) {
        fputs("usage: hostfs ROOT DIRECTORY SOCKET MOUNTPOINT, where SOCKET is under 108 bytes\n", stderr);
        return 2;
    }
    root = arguments[1];
    directory = arguments[2];
    strcpy(simulator.sun_path, arguments[3]);
    /* Returns once it is mounted, and goes on in the background. */
    char *options[] = {arguments[0], "-o", "allow_other", arguments[4], NULL};
    return fuse_main(4, options, &operations, NULL);
}
