// Which team's code takes the page faults? In this folder:
//   gcc -O2 -g -fno-omit-frame-pointer main.c search/index.c -o /tmp/shop
//   xperf record -e page-faults -c 1 -g -o /tmp/shop.data /tmp/shop 600
//   xperf report --layout teams -i /tmp/shop.data
#include <stdlib.h>

void index_build(size_t pages);

int main(int count, char **words) {
    index_build(count > 1 ? strtoul(words[1], NULL, 10) : 600);
    return 0;
}
