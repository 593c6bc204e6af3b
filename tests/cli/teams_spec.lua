local support = require("support")

local NONE, OUTSIDE = "(unowned)", "(no source in the repository)"
local key = dofile(support.root .. "/lua/modules/keys/owner.lua")

-- The owner of a stack whose frames, leaf first, are in these files.
local function owner(repository, ...)
  local stack = {}
  for i, file in ipairs({ ... }) do
    stack[i] = { dso = {}, inlines = { { file = file, sym = { name = "work" }, dso = { kind = "file" } } } }
  end
  return key.value(stack, repository)
end

local function check(codeowners, expected, place)
  local repository, found = support.folder({ [place or "CODEOWNERS"] = codeowners }), {}
  for path in pairs(expected) do found[path] = owner(repository, repository .. "/" .. path) end
  assert.same(expected, found)
end

describe("the owner key", function()
  it("follows the rules of GitHub's documentation", function()
    check([[
      *  @all @Any
      *.js @js #@not-an-owner
      *.go go@example.com
      /build/logs/ @logs
      docs/* @docs
      apps/ @apps
      **/tmp @tmp
      /lib/ @lib
      /lib/free
      /lib/a?c/**/z.c @deep
      /gen/** @gen
      !*.c @negated
      *.h not-an-owner
      /web/[id]/ @web
      /my\ files/ @spaced]], {
      ["a.c"] = "@all @any", ["x/y.js"] = "@js", ["x.go"] = "go@example.com", ["x.JS"] = "@all @any",
      ["build/logs/x/y.c"] = "@logs", ["x/build/logs/y.c"] = "@all @any", ["docs/a.c"] = "@docs",
      ["docs/x/a.c"] = "@all @any", ["x/docs/a.c"] = "@all @any", ["x/apps/y/z.c"] = "@apps", ["x/apps"] = "@all @any",
      ["x/y/tmp/z.c"] = "@tmp", ["lib/a.js"] = "@lib", ["lib/free/a.c"] = NONE, ["lib/abc/z.c"] = "@deep",
      ["lib/abc/x/y/z.c"] = "@deep", ["gen/x/y.c"] = "@gen", ["a.h"] = "@all @any", ["web/[id]/a.c"] = "@web",
      ["web/i/a.c"] = "@all @any", ["my files/a.c"] = "@spaced",
    })
  end)

  it("follows GitLab's sections, default owners and exclusions", function()
    check([[
      /core/ @admin
      [Data Base][2] @db
      model/db/
      model/db/setup.c @docs
      ^[Ruby]
      *.rb @ruby
      !/config/**/*.rb
      /config/routes.rb @ops
      [data base]
      /model/db/last.c @last]], {
      ["core/model/db/a.c"] = "@admin @db", ["model/db/setup.c"] = "@docs", ["model/db/a.rb"] = "@db @ruby",
      ["config/routes.rb"] = NONE, ["model/db/last.c"] = "@last",
    }, ".gitlab/CODEOWNERS")
  end)

  it("reads the file as people type it", function()
    check("\239\187\191*.c\t@c  \r\n\r\n  # *.c @no\r\n*.h @h\r\ngröße/ @g",
      { ["a.c"] = "@c", ["a.h"] = "@h", ["größe/a.c"] = "@g" })
    local repository = support.folder({ ["my größe/CODEOWNERS"] = "*.c @c" }) .. "/my größe"
    assert.equal("@c", owner(repository, repository .. "/a.c"))
  end)

  it("looks in GitHub's places in their order, from any folder of the repository", function()
    local files = { [".git/HEAD"] = "", ["docs/CODEOWNERS"] = "/src/ @docs", ["src/a.c"] = "" }
    local function found(inner)
      local repository = support.folder(files)
      return owner(repository .. inner, repository .. "/src/a.c")
    end
    assert.same({ "@docs", "@docs", "@docs" }, { found(""), found("/docs"), found("/docs/CODEOWNERS") })
    files.CODEOWNERS = "/src/ @root"
    assert.equal("@root", found("/src"))
    files[".github/CODEOWNERS"] = "/src/ @github"
    assert.equal("@github", found("/"))
    assert.error_matches(function() owner(support.folder({ [".git/HEAD"] = "" }), "a.c") end, "-s owner=DIR", 1, true)
    assert.error_matches(function() owner("/no/such", "a.c") end, "no such folder")
  end)

  it("finds files that were built elsewhere, and leaves other projects' alone", function()
    local repository = support.folder({
      CODEOWNERS = "* @all\n/src/net/ @net\n/sparse/ @sparse\n/src/free.c", ["src/net/tcp.c"] = "", ["net/tcp.c"] = "",
      ["src/lib.rs"] = "", ["src/free.c"] = "", ["main.c"] = "void work() {}", ["malloc.c"] = "void other() {}",
    })
    for path, expected in pairs({
      ["/ci/42/src/net/tcp.c"] = "@net", ["./src/net/tcp.c"] = "@net", ["../../src/net/tcp.c"] = "@net",
      ["/ci/42/src/net/removed.c"] = "@net", ["/ci/42/sparse/a.c"] = "@sparse", ["/ci/42/main.c"] = "@all",
      ["/ci/42/src/free.c"] = NONE, ["./malloc/malloc.c"] = OUTSIDE, ["/usr/include/net/tcp.c"] = OUTSIDE,
      ["/home/u/.cargo/registry/src/x/rand-1/src/lib.rs"] = OUTSIDE, ["/zlib/src/deflate.c"] = OUTSIDE,
    }) do
      assert.same({ path, expected }, { path, owner(repository, path) })
    end
    assert.equal("@net", owner(repository, "/zlib/a.c", "/ci/src/free.c", "/ci/src/net/tcp.c", "/ci/main.c"))
    for _, name in ipairs({ "JS:*f /app/src/net/tcp.c:3:14", "py::f:/app/src/net/tcp.c" }) do
      local call = { sym = { name = name }, dso = { kind = "jit" } }
      assert.equal("@net", key.value({ { dso = {}, inlines = { call } } }, repository))
    end
  end)
end)

local recordings = {}

-- examples/teams, built in a folder that is then removed, as in CI.
local function shop(pages)
  support.need_events()
  if not recordings.folder then
    recordings.folder = support.folder()
    support.must(("cp -r %s/examples/teams build && cd build && gcc -O2 -g -fno-omit-frame-pointer main.c "
      .. "search/index.c -o ../shop && rm -r ../build"):format(support.quote(support.root)),
      { cwd = recordings.folder })
  end
  if not recordings[pages] then
    recordings[pages] = support.path("shop.data")
    support.ok({ "record", "-e", "page-faults:u", "-c1", "-g", "-m1024", "-o", recordings[pages],
      recordings.folder .. "/shop", pages })
  end
  return recordings[pages]
end

local function by(name, tbl, column)
  local found = {}
  for _, row in ipairs(tbl.rows) do found[row[name]] = row[column] end
  return found
end

describe("examples/teams", function()
  local folder = support.root .. "/examples/teams"

  it("bills shared and inlined code to the innermost team", function()
    local faults = by("owner", support.json({ "report", "--layout", "teams", "-i", shop(600) }, { cwd = folder })
      .tables[1], "period")
    assert.same({ 600, 300 }, { faults["@shop/search"], faults["@shop/storage"] })
    assert.is_true(faults[OUTSIDE] > 0)
  end)

  it("has each call's own line in a graph of source lines", function()
    assert.matches("index_build index.c:5\n[ |]+cache_grow %(inlined%) cache.h:5\n",
      support.ok({ "report", "-g", "srcline", "-S", "main", "-i", shop(600) }).stdout)
  end)

  it("shows which team's cost changed, from another folder", function()
    local row = support.json({ "diff", "--layout", "teams", "-s", "owner=" .. folder, shop(600), shop(1200) })
      .tables[1].rows[1]
    assert.same({ "@shop/search", 600, 2 }, { row.owner, row.change, row.ratio })
  end)
end)

describe("examples/site", function()
  -- A copy, since root refuses modules in a checkout that another user owns.
  local site = support.path("site")
  support.must({ "cp", "-r", "--no-preserve=mode", support.root .. "/examples/site", site })
  local on_path = { env = { XPERF_PATH = site } }

  it("passes check, before it is on the path", function()
    local files = support.must({ "find", site, "-name", "*.lua", "-o", "-name", "*.yaml" }).stdout
    assert.equal(#support.lines(files), select(2, support.ok({ "check", site }).stdout:gsub(": ok: [^n]", "")))
  end)

  it("gives the same custom report from report and diff", function()
    for layout, name in pairs({ areas = "area", review = "activity" }) do
      local function run(...) return support.json({ ... }, on_path).tables[1] end
      local compared = run("diff", "--layout", layout, shop(600), shop(1200))
      for name_of, share in pairs(by(name, run("report", "--layout", layout, "-i", shop(1200)), "overhead")) do
        assert.equal(share, by(name, compared, "overhead_1")[name_of])
      end
      assert.same({ layout == "areas" and "index" or "indexing", 900, 1500 },
        { compared.rows[1][name], compared.rows[1].period_0, compared.rows[1].period_1 })
    end
    local page = support.ok({ "report", "--layout", "review", "-i", shop(1200) }, on_path).stdout
    assert.matches("#################+ +indexing", page)
  end)

  it("gives it from top too", function()
    shop(600)
    local printed = support.ok({ "top", "--stdio", "--layout", "areas", "-e", "page-faults:u", "-c1", "-m1024", "--",
      recordings.folder .. "/shop" }, { env = on_path.env, seconds = 20 }).stdout
    assert.matches("Cost by area.*Per hit +Area\n[^\n]* index\n", printed)
  end)

  it("has metrics, a policy and a script that run", function()
    shop(600)
    local program = recordings.folder .. "/shop"
    local counted = support.json({ "stat", "-o", "-", "-M", "site", "--merge", "worst", program }, on_path)
    local faults = by("event", counted.tables[1], "value")
    assert.near((faults["page-faults"] or faults["page-faults:u"]) / 256,
      by("metric", counted.tables[2], "value").touched_mib, 1e-9)
    local early = support.json({ "script", "-s", "slow-start", "--within", "60s", "-i", shop(600) }, on_path)
    assert.near(900, by("dso", early.tables[1], "faults").shop, 10)
  end)
end)
