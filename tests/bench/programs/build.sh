#!/usr/bin/env bash
# Many short processes, as in a build, for some seconds.
end=$(awk -v now="$EPOCHSECONDS" -v seconds="$1" 'BEGIN { printf "%d", now + seconds + 1 }')
source='#include <map>
#include <string>
#include <vector>
int count(std::vector<std::string> v) { std::map<std::string, int> m; for (auto &s : v) m[s]++; return m.size(); }'
while ((EPOCHSECONDS < end)); do
  g++ -O2 -x c++ -S -o - - <<<"$source" | tr -cs '[:alnum:]' '\n' | sort | uniq -c | sort -rn | gzip | wc -c >/dev/null
done
