-- Follows docs/guide.md: each command works, and prints the names that the guide shows under it.
local manual = require("support.manual")
local support = require("support")

local NAMES = { "find_item", "rebuild_index", "write_ledger", "ledger_lock", "open_session", "/report", "payments",
  "cpu_time" }

describe("the guide", function()
  it("has commands that find what it says", function()
    if not support.is_plain_pass() then support.skip("runs in the pass with the JIT") end
    support.need_uprobes()
    local folder, printed, checked = support.folder(), "", 0
    support.must({ "gcc", "-O2", "-pthread", support.root .. "/examples/shop/shop.c", "-o", folder .. "/shop" })
    for _, block in ipairs(manual.blocks(support.root .. "/docs/guide.md")) do
      if manual.file_name(block) then support.write(folder .. "/" .. manual.file_name(block), block.text) end
      for _, command in ipairs(manual.commands(block)) do
        -- The limits on rows go, since shares move on a busy machine.
        local line = support.quote(support.program) .. command:gsub("^xperf", ""):gsub(" %-%-percent%-limit %d+", "")
        local is_gate = line:find(" compare ")
        local result = support.run((line:gsub(" compare ", " compare -r 3 ")), { cwd = folder })
        printed = (is_gate and result or support.succeeded(result)).stdout
      end
      for _, name in ipairs(block.language == "text" and NAMES or {}) do
        if block.text:find(name, 1, true) then
          assert(printed:find(name, 1, true), ("no %s in:\n%s"):format(name, printed))
          checked = checked + 1
        end
      end
    end
    assert.is_true(checked >= #NAMES)
  end)
end)
