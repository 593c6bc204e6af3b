-- Functions with no names, known by their bounds in .eh_frame.
local support = require("support")
local symbols = require("support.symbols")

local SOURCE = { ["app.c"] = [[
  volatile int sink;
  __attribute__((noinline)) static void first(void) { for (int i = 0; i < 30000000; i++) sink += i; }
  __attribute__((noinline)) static void second(void) { for (int i = 0; i < 10000000; i++) sink ^= i; }
  int main(void) { first(); second(); return 0; }]] }

-- A stripped program, and the name that each of its functions should get.
local function build(command)
  local folder = symbols.build(SOURCE, command .. " -O1 app.c -o full && strip full -o app")
  local listed, names = symbols.listed(folder .. "/full"), {}
  for _, name in ipairs({ "first", "second", "main" }) do names[name] = ("app+0x%x"):format(listed[name].address) end
  return folder .. "/app", listed, names
end

describe("stripped code", function()
  for _, command in ipairs({ "gcc", "gcc -no-pie", "gcc -static", "g++ -x c -fexceptions", "clang -fuse-ld=lld" }) do
    it("has a function for each that nm saw before: " .. command, function()
      support.need_program(command:match("%S+"))
      local program, listed, names = build(command)
      local first, second = listed.first, listed.second
      local path = symbols.sampled(program, { first.address, first.address + first.size - 1, second.address })
      assert.same({ names.first, names.first, names.second }, symbols.names(path))
    end)
  end

  it("has rows that travel in the recording, and that diff pairs", function()
    local program, _, names = build("gcc")
    local before, after = symbols.record("-g", program), symbols.record("", program)
    assert.matches("add", support.ok({ "annotate", "--stdio", "-i", before, names.first }).stdout)
    os.remove(program)
    local report = support.ok({ "report", "--stdio", "-i", after })
    assert.matches(names.first .. "\n", report.stdout, 1, true)
    assert.matches("9%d%.%d%% is in unnamed code of app: it is stripped", (report.stderr:gsub("100", "99")))
    local folded = support.ok({ "report", "--format", "folded", "-i", before }).stdout
    assert.matches(names.main .. ";" .. names.second, folded, 1, true)
    local row = support.json({ "diff", "--symbols", names.second, before, after }).tables[1].rows[1]
    assert.is_true(row.sym == names.second and row.samples_0 > 0 and row.samples_1 > 0)
  end)

  it("keeps perf's shapes in report -t and script", function()
    local program, listed = build("gcc")
    local path = symbols.sampled(program, { listed.first.address, listed.first.address + 1 })
    local function rows(text) return support.lines((text:gsub("#[^\n]*", ""))) end
    assert.same({ "[unknown]", "[unknown]" }, rows((support.ok({ "script", "-F", "ip,sym", "-i", path }).stdout
      :gsub(" *%x+ %[", "["))))
    local separated = rows(support.ok({ "report", "-t", ",", "-s", "sym", "-i", path }).stdout)
    table.sort(separated)
    assert.equal(("50.00%%,[.] 0x%016x"):format(listed.first.address), separated[1])
  end)
end)
