-- Whatever the released manual shows, and worked then, works today. The exceptions are the changelog's.
local manual = require("support.manual")
local support = require("support")

local RELEASED = assert(os.getenv("XPERF_TEST_RELEASED"), "run this through tests/released/run")
local OLD = RELEASED .. "/build/xperf"

-- Each break: what the error says, and what the changelog's upgrade step says.
local BREAKS = {
  { error = "several fields by name have no order", step = "fields = { { name =" },
}

local function is_listed_break(result)
  local changelog = support.read(support.root .. "/docs/changelog.md")
  for _, known in ipairs(BREAKS) do
    if (result.stderr .. result.stdout):find(known.error) and changelog:find(known.step, 1, true) then return true end
  end
  return false
end

-- Returns whether the example worked then.
local function assert_still_works(what, before, run_today)
  if before.status ~= 0 then return false end
  local today = run_today()
  assert(today.status == 0 or is_listed_break(today), ("%s: status %d: %s"):format(what, today.status, today.stderr))
  return true
end

local function lines_of(command)
  return support.lines(support.must(command, { cwd = RELEASED }).stdout)
end

describe("the released manual", function()
  local worked = 0

  for _, name in ipairs(lines_of("ls README.md docs/*.md | grep -vE 'install|testing|performance'")) do
    local page = RELEASED .. "/" .. name
    it("has commands and modules in " .. name .. " that work", function()
      local blocks, old_scene, new_scene = manual.blocks(page), nil, nil
      for _, block in ipairs(blocks) do
        for _, command in ipairs(manual.commands(block)) do
          old_scene = old_scene or manual.scene(page, OLD)
          new_scene = new_scene or manual.scene(page, support.program)
          local held = assert_still_works(command, manual.run(command, old_scene), function()
            return manual.run(command, new_scene)
          end)
          worked = worked + (held and 1 or 0)
        end
        if block.language == "lua" or block.language == "yaml" then
          local file = support.file(manual.file_name(block) or "example." .. block.language, block.text)
          for _, verb in ipairs({ "check", block.language == "lua" and "lua" or nil }) do
            local held = assert_still_works(block.text, support.run({ OLD, verb, file }), function()
              return support.xperf({ verb, file })
            end)
            worked = worked + (held and 1 or 0)
          end
        end
      end
    end)
  end

  it("had examples to try", function()
    assert.is_true(worked > 60, worked .. " examples worked with the released build")
  end)

  it("has example files and shipped modules that pass today's check, as users' copies of them would", function()
    local folders = "examples metrics/*.yaml lua/xperf/keys lua/xperf/layouts lua/xperf/policies lua/xperf/scripts"
    for _, file in ipairs(lines_of("find " .. folders .. " -name '*.lua' -o -name '*.yaml'")) do
      local site = { cwd = RELEASED, env = { XPERF_PATH = RELEASED .. "/examples/site" } }
      assert_still_works(file, support.run({ OLD, "check", file }, site), function()
        return support.xperf({ "check", file }, site)
      end)
    end
  end)

  it("has no flag that is gone", function()
    for _, command in ipairs({ "annotate", "check", "compare", "diff", "list", "record", "report", "script", "stat",
      "top" }) do
      local help = support.ok({ command, "--help" }).stdout
      for flag in support.must({ OLD, command, "--help" }).stdout:gmatch("\n  (%-?%a?,? +%-%-[%w-]+)") do
        assert(help:find(flag:match("%-.*"), 1, true), ("%s has lost %s"):format(command, flag))
      end
    end
  end)
end)
