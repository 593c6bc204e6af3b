// `parse` throws on every tenth of 100 calls, and pauses in the others. With an argument the
// program first says that it is ready, and waits for a line.
#include <cstdio>
#include <stdexcept>
#include <string>
#include <string_view>
#include <unistd.h>

namespace shop {

struct Item {
    long price = 250;
};

struct Order : Item {
    std::string customer = "a name that is too long to lie in place";
    int count = 3;
    __attribute__((noinline)) long total(std::string note, std::string_view code,
                                         const Order &other);
};

long Order::total(std::string note, std::string_view code, const Order &other) {
    return price * count + note.size() + code.size() + other.count;
}

} // namespace shop

__attribute__((noinline)) int parse(int n) {
    std::string scratch(100, 'x');
    if (n % 10 == 0)
        throw std::runtime_error(scratch);
    usleep(200);
    return n;
}

int main(int argc, char **) {
    if (argc > 1 && puts("ready") >= 0 && !fflush(stdout))
        getchar();
    int caught = 0;
    for (int n = 0; n < 100; n++) {
        try {
            parse(n);
        } catch (const std::exception &) {
            caught++;
        }
    }
    shop::Order order;
    long total = order.total("gift", std::string_view("XYZ-1", argc < 9 ? 3 : 5), order);
    printf("caught %d\n", caught + (total == 0));
}
