// Touches many parts of the kernel once: files, signals, processes, timers and loopback TCP.
#include <arpa/inet.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static void ignore(int number) {
    (void)number;
}

static int use_file(void) {
    int fd = open("wide-before", O_CREAT | O_WRONLY, 0600);
    return write(fd, "some words", 10) != 10 || fsync(fd) || close(fd) ||
           link("wide-before", "wide-after") || unlink("wide-before") || unlink("wide-after");
}

static int talk_to_itself(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr *generic = (struct sockaddr *)&address;
    socklen_t size = sizeof address;
    int server = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
    char byte;
    return bind(server, generic, size) || listen(server, 1) ||
           getsockname(server, generic, &size) || connect(client, generic, size) ||
           write(client, "x", 1) != 1 || read(accept(server, NULL, NULL), &byte, 1) != 1 ||
           close(client);
}

int main(void) {
    signal(SIGUSR1, ignore);
    raise(SIGUSR1);
    if (fork() == 0)
        _exit(usleep(1000));
    wait(NULL);
    return use_file() || talk_to_itself();
}
