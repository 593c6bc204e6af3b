// Does known amounts of what the scripts that declare sums measure. Its argument names the part.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

static char block[1000];

static long checked(long result) {
    if (result < 0)
        abort();
    return result;
}

static void copy_files(void) {
    int ends[2], source = checked(open("source", O_RDWR | O_CREAT | O_TRUNC, 0600));
    checked(pipe(ends));
    for (int i = 0; i < 9; i++)
        checked(write(source, block, sizeof block));
    const char *names[] = {"ranged", "sent", "spliced"};
    for (int i = 0; i < 3; i++) { // all three have the same descriptor
        int copy = checked(open(names[i], O_WRONLY | O_CREAT | O_TRUNC, 0600));
        off_t from = 0;
        if (i == 0)
            checked(copy_file_range(source, &from, copy, NULL, 100, 0));
        if (i == 1)
            checked(sendfile(copy, source, &from, 200));
        if (i == 2 && checked(splice(source, &from, ends[1], NULL, 400, 0)))
            checked(splice(ends[0], NULL, copy, NULL, 400, 0));
        close(copy);
    }
    checked(write(memfd_create("scratch", 0), block, 7));
    if (write(99, block, 1) != -1)
        abort();
}

// Prints the server's port.
static void use_sockets(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
    checked(bind(listener, (struct sockaddr *)&address, sizeof address) | listen(listener, 1));
    getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    checked(connect(client, (struct sockaddr *)&address, sizeof address));
    int server = checked(accept(listener, NULL, NULL));
    printf("port %d\n", ntohs(address.sin_port));
    for (int i = 0; i < 50; i++)
        checked(send(client, block, sizeof block, 0) |
                recv(server, block, sizeof block, MSG_WAITALL));

    struct sockaddr_un path = {AF_UNIX, "local.sock"};
    int receiver = socket(AF_UNIX, SOCK_DGRAM, 0), sender = socket(AF_UNIX, SOCK_DGRAM, 0);
    unlink(path.sun_path);
    checked(bind(receiver, (struct sockaddr *)&path, sizeof path));
    checked(connect(sender, (struct sockaddr *)&path, sizeof path));
    struct mmsghdr message = {{.msg_iov = &(struct iovec){block, 30}, .msg_iovlen = 1}, 0};
    checked(sendmsg(sender, &message.msg_hdr, 0));
    checked(sendmmsg(sender, (struct mmsghdr[]){message, message, message}, 3, 0));
}

// Seeks to each offset below `count`, on a descriptor that is not open.
__attribute__((noipa)) void seek_each(long count) {
    for (long i = 0; i < count; i++)
        syscall(SYS_lseek, 77, i, SEEK_SET);
    __asm__ volatile("");
}

__attribute__((noipa)) void seek_thrice(void) {
    seek_each(3);
    __asm__ volatile("");
}

static void *wait_for_ever(void *unused) {
    pause();
    return unused;
}

// One thread waits for ever, and the first until the FIFO "go" is written to.
static void wait_to_go(void) {
    pthread_t other;
    pthread_create(&other, NULL, wait_for_ever, NULL);
    checked(read(open("go", O_RDWR), block, 1));
    checked(write(open("gone", O_RDWR), "\n", 1));
    select(0, NULL, NULL, NULL, NULL);
}

int main(int count, char **words) {
    const char *part = count > 1 ? words[1] : "";
    if (!strcmp(part, "files"))
        copy_files();
    if (!strcmp(part, "sockets"))
        use_sockets();
    if (!strcmp(part, "seeks"))
        seek_each(atol(words[2]));
    if (!strcmp(part, "seeks"))
        seek_thrice();
    if (!strcmp(part, "waits"))
        wait_to_go();
    return 0;
}
