-- A debuginfod server that accepts connections and never answers.
local recorder = require("support.recorder")
local support = require("support")

-- ./app is stripped, and ./app.debug has its names. The file `server` gets a line for each request.
local function must(script)
  if not support.run("ldconfig -p").stdout:find("libdebuginfod") then support.skip("needs libdebuginfod") end
  return recorder.must(([[%s >server & trap "kill $!" EXIT; soon '[ -s server ]'
    unset http_proxy HTTP_PROXY all_proxy ALL_PROXY
    export DEBUGINFOD_URLS=http://127.0.0.1:$(head -n 1 server) DEBUGINFOD_CACHE_PATH=$PWD/cache
    cp $W app.debug; strip app.debug -o app
    %s]]):format(support.workload("stalling_server.c"), script), { seconds = 30 })
end

describe("a debuginfod server that stalls", function()
  it("is never asked by a live command, which says how to fetch the names", function()
    local made = must([[$X top --stdio -e cpu-clock -- ./app spin 20 && $X script -s faults -- ./app touch 9 &&
      $X record -e cpu-clock -g ./app spin 20 && ! grep asked server]])
    assert.matches("unnamed code of app.*debuginfod%-find", made.stderr)
  end)

  it("does not keep a live command from what the client has fetched before", function()
    local made = must([[folder=cache/$(readelf -n app | sed -n 's/.*Build ID: //p'); mkdir -p $folder
      cp app.debug $folder/debuginfo; $X top --stdio -e cpu-clock -- ./app spin 20]])
    assert.matches("spin_here", made.stdout)
  end)

  it("is named by report, which Ctrl-C ends", function()
    local made = must([[set -m; $X record -q -e cpu-clock:u ./app spin 20; $X report --stdio 2>said &
      soon 'grep -q fetching said'; kill -INT $!; wait $!; echo $?; cat said]])
    assert.matches("^130\nxperf: fetching the debug info of %S+ from debuginfod; unset DEBUGINFOD_URLS", made.stdout)
  end)

  it("is asked nothing more once it has timed out", function()
    local made = must([[for i in 1 2 3; do gcc -s -x c - -o p$i <<<"int main() { return $i - $i; }"; done
      $X record -q -e faults:u -c 1 sh -c './p1; ./p2; ./p3'
      XPERF_THREADS=1 DEBUGINFOD_TIMEOUT=1 DEBUGINFOD_RETRY_LIMIT=0 $X report --stdio >/dev/null
      grep -c asked server]])
    assert.equal("1\n", made.stdout)
  end)
end)
