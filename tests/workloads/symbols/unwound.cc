// Templates, lambdas, virtual calls and exceptions, through libstdc++.
#include <algorithm>
#include <ctime>
#include <map>
#include <stdexcept>

namespace shapes {
struct Shape {
    virtual long area(int size) const = 0;
};

struct Grid : Shape {
    __attribute__((noinline)) long area(int size) const override {
        std::map<int, int> cells;
        for (int i = 0; i < size; i++)
            cells[i * 7919 % size] = i;
        auto is_odd = [](const std::pair<const int, int> &cell) __attribute__((noinline)) {
            return cell.second % 2 != 0;
        };
        if (std::count_if(cells.begin(), cells.end(), is_odd))
            throw std::range_error("odd");
        return 0;
    }
};
} // namespace shapes

int main() {
    shapes::Grid grid;
    shapes::Shape *volatile shape = &grid;
    while (std::clock() < CLOCKS_PER_SEC / 10)
        try {
            shape->area(200);
        } catch (const std::range_error &) {
        }
}
