-- A site's formats, commands and shared code, and the shipped modules as files that a site could have written.
local perfdata = require("support.perfdata")
local support = require("support")
local xperf = require("xperf")

local MODULES = support.root .. "/lua/modules/"

local function recording(...)
  local description = {}
  for pid, comm in ipairs({ ... }) do
    table.insert(description, { "comm", pid = pid, comm = comm })
    for _ = 1, pid do table.insert(description, { "sample", pid = pid, period = 10 }) end
  end
  return perfdata.write(support.path("named.data"), description)
end

local function site(files)
  return { env = { XPERF_PATH = support.folder(files) } }
end

local function failure(arguments, options)
  local result = support.xperf(arguments, options)
  assert.not_equal(0, result.status)
  return result.stderr
end

local ROWS = [[{ name = "t", columns = { "n", "word" }, rows = { { n = 1, word = "one" }, { n = 2, word = "two" } } }]]

describe("the shipped modules", function()
  it("use nothing but the public API", function()
    local files, offences = support.lines(support.must({ "find", MODULES, "-name", "*.lua" }).stdout), {}
    assert.is_true(#files > 20)
    for _, path in ipairs(files) do
      local code = support.read(path):gsub("%-%-[^\n]*", ""):gsub('require%("xperf"%)', "")
      for way in ("require package%. dofile loadfile loadstring debug%. _G getfenv"):gmatch("%S+") do
        if code:find("%f[%w_.]" .. way .. (way:find("%.$") and "%a" or "%s*[(.%[\"]")) then
          table.insert(offences, path .. " uses " .. way)
        end
      end
    end
    assert.same({}, offences)
  end)

  for _, file in ipairs(support.lines(support.must({ "ls", MODULES .. "formats" }).stdout)) do
    local name = file:match("^(.*)%.lua$")
    if name then
      it(("print the same when the format %s is a site's copy"):format(name), function()
        local copied = site({ ["formats/copy.lua"] = support.read(MODULES .. "formats/" .. file) })
        local data, compared = recording("db", "web"), 0
        for _, command in ipairs({
          { "report", "-i", data }, { "report", "-i", data, "--layout", "teams" }, { "diff", data, data },
          { "list", "layouts" },
        }) do
          local function run(format)
            return support.xperf({ command[1], "--format", format, unpack(command, 2) }, copied)
          end
          local original, copy = run(name), run("copy")
          assert.same({ original.status, original.stdout }, { copy.status, copy.stdout })
          compared = compared + (original.status == 0 and #original.stdout or 0)
        end
        if compared > 0 then return end
        -- It is only for counts.
        local counts = support.path("counts.data")
        support.need_events()
        support.ok({ "stat", "record", "-o", counts, "--per-thread", "true" })
        local function counted(format)
          return support.ok({ "stat", "report", "-i", counts, "--format", format }, copied).stderr
        end
        assert.matches("task%-clock", counted(name))
        assert.equal(counted(name), counted("copy"))
      end)
    end
  end
end)

describe("a site's format", function()
  local plain = site({ ["formats/plain.lua"] = [[
    return require("xperf").format { write = function(document, out)
      for _, t in ipairs(document.tables) do
        for _, row in ipairs(t:rows()) do
          for _, column in ipairs(t.columns) do out:write(tostring(row[column.name]), "|") end
          out:write("\n")
        end
      end
    end }]] })

  it("serves report, diff, script and list", function()
    local data = recording("db", "web")
    local function printed(...) return support.ok({ ... }, plain).stdout end
    assert.equal("2|web|\n1|db|\n", printed("report", "-i", data, "-F", "samples,comm", "--format", "plain"))
    assert.matches("|web|\n", printed("diff", "-s", "comm", "--format", "PLAIN", data, data), 1, true)
    local script = support.file("count.lua", [[
      local xperf = require("xperf")
      local script, h = xperf.script {}, xperf.hist { keys = { "comm" } }
      script:on("*", function(s) h:add(s.comm) end)
      script:on_finish(function() h:print() end)
      return script]])
    assert.equal("web|2|\ndb|1|\n", printed("script", "-s", script, "-i", data, "--format", "plain"))
    assert.matches("\nplain|nil|/.*/formats/plain.lua|\n", printed("list", "formats", "--format", "plain"))
  end)

  it("is told what was measured", function()
    local data, format = recording("db"), support.file("source.lua",
      "return { write = function(document, out) out:write(document.measured[1].file) end }")
    assert.equal(data, support.ok({ "report", "-i", data, "--format", format }).stdout)
    local script = support.file("empty.lua", 'local s = require("xperf").script {} s:on("*", type) return s')
    assert.equal(data, support.ok({ "script", "-s", script, "-i", data, "--format", format }).stdout)
  end)

  it("serves stat", function()
    support.need_events()
    local result = support.ok({ "stat", "-e", "page-faults", "--format", "plain", "true" }, plain)
    assert.matches("page%-faults|%d+|", result.stderr)
  end)

  it("replaces a shipped one, is completed, and is suggested", function()
    local own = site({ ["formats/csv.lua"] = 'return { write = function(_, out) out:write("mine") end }' })
    assert.equal("mine", support.ok({ "list", "layouts", "--format", "csv" }, own).stdout)
    assert.matches("\nplain\t", support.ok({ "--complete", "report", "--format", "pl" }, plain).stdout, 1, true)
    assert.matches("did you mean 'plain'?", failure({ "list", "--format", "plian" }, plain), 1, true)
  end)

  it("is tried by check, and its mistakes have their lines", function()
    for code, message in pairs({
      ["out:write(document.titel)"] = "unknown field of a document 'titel'; did you mean 'title'?",
      ["return out:rwos(document.tables[1])"] = "did you mean 'rows'?",
      ["return out:rows(document.tables[1], { seperator = ';' })"] = "did you mean 'separator'?",
      ["return out:write(nil)"] = "write takes text and numbers",
    }) do
      local path = support.file("bad.lua",
        ("return require('xperf').format {\nwrite = function(document, out)\n%s\nend }"):format(code))
      for _, arguments in ipairs({ { "check", path }, { "list", "layouts", "--format", path } }) do
        local said = failure(arguments)
        assert.matches("bad.lua:3: ", said, 1, true)
        assert.matches(message, said, 1, true)
      end
    end
  end)
end)

describe("a site's command", function()
  local files = {
    ["lib/team/rows.lua"] = "return " .. ROWS,
    ["commands/words.lua"] = [[
      local rows, xperf = require("team.rows"), require("xperf")
      return xperf.command {
        about = "Some words", usage = "[WORD]",
        options = { most_rows = { type = "count", short = "n", default = 1, about = "Rows to show" } },
        run = function(options, arguments)
          if arguments[1] == "refuse" then xperf.fail("100% wrong") end
          if arguments[1] == "typo" then print(options.most_row) end
          xperf.write(xperf.table(rows):limit(options.most_rows), { title = "Words", notes = arguments[2] })
          if arguments[1] == "twice" then xperf.write(rows) end
          return tonumber(arguments[1])
        end,
      }]],
  }
  local words = site(files)

  it("takes its options, and obeys --format", function()
    assert.equal("# Words\n\nn  word\n1  one\n", support.ok({ "words" }, words).stdout)
    local document = support.json({ "words", "-n", "2" }, words)
    assert.same({ "Words", "two" }, { document.title, document.tables[1].rows[2].word })
    assert.equal(3, support.xperf({ "words", "3" }, words).status)
    assert.equal(2, support.xperf({ "words", "--most-rows", "many" }, words).status)
  end)

  it("has help, completions, a manual page and a place in the lists", function()
    assert.matches("words +Some words", support.ok({ "--help" }, words).stdout)
    assert.matches("-n, --most-rows N", support.ok({ "words", "--help" }, words).stdout, 1, true)
    assert.matches("\n--most-rows\tRows to show", support.ok({ "--complete", "words", "--mo" }, words).stdout, 1, true)
    assert.matches(".TH XPERF-WORDS 1", support.ok({ "help", "--man", "words" }, words).stdout, 1, true)
    assert.matches("words +Some words +/[^\n]*/commands/words.lua", support.ok({ "list", "commands" }, words).stdout)
    assert.matches("did you mean 'words'?", failure({ "wrods" }, words), 1, true)
  end)

  it("writes all of its documents to one file, and only if it succeeds", function()
    local path = support.file("words.csv", "earlier")
    failure({ "words", "refuse", "-o", path }, words)
    assert.equal("earlier", support.read(path))
    support.ok({ "words", "twice", "--format", "csv", "-o", path }, words)
    assert.equal("n,word,title\n1,one,Words\nn,word\n1,one\n2,two\n", support.read(path))
  end)

  it("prints notes, and fails on them with --strict", function()
    assert.equal("note: careful\n", support.ok({ "words", "0", "careful" }, words).stderr)
    assert.matches("because of --strict", failure({ "words", "0", "careful", "--strict" }, words), 1, true)
  end)

  it("refuses with a plain message, and has its own mistakes placed", function()
    assert.equal("xperf words: 100% wrong\n", failure({ "words", "refuse" }, words))
    assert.matches("words.lua:7: unknown option 'most_row'; did you mean 'most_rows'?",
      failure({ "words", "typo" }, words), 1, true)
  end)

  it("replaces a shipped one, and leaves the others usable when it is broken", function()
    local own = site({ ["commands/stat.lua"] = "return { run = function() print('mine') end }",
      ["commands/broken.lua"] = "return { rnu = print }" })
    assert.equal("mine\n", support.ok({ "stat" }, own).stdout)
    assert.matches("broken +Does not load", support.ok({ "--help" }, own).stdout)
    assert.matches("broken.lua:1: unknown key 'rnu'; did you mean 'run'?", failure({ "broken" }, own), 1, true)
  end)

  it("is checked with its folder's shared code", function()
    local folder = support.folder(files)
    assert.matches("words.lua: ok: a command\n.*rows.lua: ok: a library", support.ok({ "check", folder }).stdout)
    support.ok({ "check", folder .. "/commands/words.lua" })
  end)

  it("can be tested from Lua", function()
    local path = support.file("one.lua", ("return { run = function() require('xperf').write(%s) end }"):format(ROWS))
    local result = xperf.try_command(path, { "--format", "csv" })
    assert.same({ 0, "n,word\n1,one\n2,two\n" }, { result.status, result.output })
    assert.equal("two", result.documents[1].tables[1]:row(2).word)
  end)
end)

describe("a site's lib folder", function()
  local program = support.file("uses.lua", "print(require(arg[1]))")

  it("suggests the nearest name, and cannot replace xperf's own library", function()
    local own = site({ ["lib/teams.lua"] = "return 'ours'", ["lib/xperf/init.lua"] = "error('replaced')" })
    assert.equal("ours\n", support.ok({ "lua", program, "teams" }, own).stdout)
    assert.matches("uses.lua:1: module 'taems' not found; did you mean 'teams'?",
      failure({ "lua", program, "taems" }, own), 1, true)
    support.ok({ "lua", program, "xperf" }, own)
  end)

  it("is refused as root if another user can write it", function()
    support.need_root()
    local own = site({ ["lib/teams.lua"] = "return 'ours'" })
    support.must({ "chmod", "o+w", own.env.XPERF_PATH .. "/lib/teams.lua" })
    assert.matches("refusing .*/lib/teams.lua as root", failure({ "lua", program, "teams" }, own))
  end)
end)

describe("examples/site", function()
  it("has a command, a format and shared code that work together", function()
    local copy = support.path("site")
    support.must({ "cp", "-r", "--no-preserve=mode", support.root .. "/examples/site", copy })
    local result = support.ok({ "late-areas", "--after", "0", "--format", "tsv", recording("db") },
      { env = { XPERF_PATH = copy } })
    assert.equal("# After warm-up\nshare\tarea\n100\tother\n", result.stdout)
  end)
end)

describe("names that a spreadsheet would run", function()
  local data = recording("a;=1+1;b", "=cmd", "x,@y")

  it("stay text in CSV", function()
    assert.equal('comm\n"x,@y"\n\'=cmd\na;\'=1+1;b\n',
      support.ok({ "report", "-i", data, "-F", "samples,comm", "--format", "csv" }).stdout:gsub("%w+,(.-\n)", "%1"))
  end)

  it("stay text in report -t and diff -t", function()
    local function lines(separator)
      return support.lines(support.ok({ "report", "-q", "-i", data, "-F", "samples,comm", "-t", separator }).stdout)
    end
    assert.same({ "3,x.@y", "2,'=cmd", "1,a;'=1+1;b" }, lines(","))
    assert.same({ "3;x,'@y", "2;'=cmd", "1;a.=1+1.b" }, lines(";"))
    assert.matches(",'=cmd", support.ok({ "diff", "-s", "comm", "-t", ",", data, data }).stdout, 1, true)
  end)

  it("stay text in stat -x", function()
    support.need_events()
    local result = support.ok({ "stat", "-x", ",", "-e", "software/config=2,name='=a;=1+1'/", "true" })
    assert.matches(",'=a;'=1+1,", result.stderr, 1, true)
  end)
end)
