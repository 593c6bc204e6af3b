-- What the released build stored opens whole today: the released build's own reading of it is the oracle.
local cjson = require("cjson")
local support = require("support")

local OLD = assert(os.getenv("XPERF_TEST_RELEASED"), "run this through tests/released/run") .. "/build/xperf"

-- Everything in `old` is in `new`, which may have more fields.
local function assert_holds(old, new, path)
  if type(old) == "number" and type(new) == "number" then return assert.near(old, new, math.abs(old) * 1e-9, path) end
  if type(old) ~= "table" then return assert.equal(old, new, path) end
  assert.is_table(new, path)
  assert.equal(#old, #new, path)
  for key, value in pairs(old) do assert_holds(value, new[key], path .. "." .. key) end
end

local function documents(program, words, folder)
  local result = support.must({ program, unpack(words) }, { cwd = folder })
  local text = words[1] == "stat" and result.stderr or result.stdout
  local whole, document = pcall(cjson.decode, text)
  if whole then return { document } end
  local list = {}
  for line in text:gmatch("[^\n]+") do list[#list + 1] = cjson.decode(line) end
  return list
end

local function assert_same_tables(arguments, folder)
  local words = {}
  for word in (arguments .. " --format json"):gmatch("%S+") do words[#words + 1] = word end
  local old, new = documents(OLD, words, folder), documents(support.program, words, folder)
  assert.equal(#old, #new)
  assert.is_table(old[1].tables[1].rows[1], "the released build read nothing")
  for i, document in ipairs(old) do
    assert_holds({ schema = document.schema, tables = document.tables }, new[i], arguments)
  end
end

local function assert_same_text(arguments, folder)
  local function text(program) return support.must(support.quote(program) .. " " .. arguments, { cwd = folder }) end
  local old, new = text(OLD), text(support.program)
  assert.is_true(#old.stdout > 0)
  assert.equal(old.stdout, new.stdout)
end

-- Runs the released build on a program that is then deleted, so that only the file can name its code.
local function stored_by(arguments)
  support.need_events()
  local folder = support.folder()
  support.must({ "cp", support.workload("stand_in.c"), folder .. "/app" })
  support.must(("%s %s; rm app"):format(support.quote(OLD), arguments), { cwd = folder })
  return folder
end

describe("a released recording", function()
  for _, flags in ipairs({ "", "-g", "--call-graph dwarf", "-z -g", "-d -e cpu-clock,page-faults",
    "-e '{cpu-clock,page-faults}:S'", "--overwrite", "-o - -g" }) do
    it("opens whole, made with '" .. flags .. "'", function()
      local folder = stored_by(("record %s ./app %s"):format(flags, flags:find("^%-o ") and ">perf.data" or ""))
      assert_same_tables("report -n -s comm,tid,dso", folder)
      assert_same_tables("report -n -d app -s sym,srcline --no-children", folder)
      assert_same_text("script -F comm,tid,time,event,ip,sym,dso --dsos app --max-stack 2", folder)
    end)
  end

  it("keeps its tracepoints' fields", function()
    support.need_tracepoints()
    assert_same_text("script", stored_by("record -e 'raw_syscalls:*' -e sched:sched_switch ./app"))
  end)
end)

describe("released saved counts", function()
  for _, flags in ipairs({ "", "-e page-faults,task-clock -I 10", "-M faults --per-thread", "-e page-faults:u" }) do
    it("open whole, made with '" .. flags .. "'", function()
      local folder = stored_by(("stat record %s ./app"):format(flags))
      assert_same_tables("stat report", folder)
      assert_same_text("stat report -x , 2>&1", folder)
    end)
  end
end)
