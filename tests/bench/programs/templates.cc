// Much inlined code and debug information from little source.
#include <map>
#include <regex>
#include <string>

int matches(const std::map<std::string, std::string> &texts) {
    int count = 0;
    for (const auto &[pattern, text] : texts)
        count += std::regex_search(text, std::regex(pattern));
    return count;
}
