-- The manual's reference of the Lua API, which is generated from the library's annotations.
local support = require("support")

describe("the API reference", function()
  local page = support.read(support.root .. "/docs/lua-api.md")

  it("is current", function()
    local generated = support.ok({ "lua", support.root .. "/lua/xperf/packaging/reference.lua" }).stdout
    assert(generated == page, "run: xperf lua lua/xperf/packaging/reference.lua >docs/lua-api.md")
  end)

  it("has all that the API provides", function()
    local providers = support.read(support.root .. "/lua/xperf/init.lua"):match("providers = %b{}")
    local missing, count = {}, 0
    for name in providers:gmatch("\n  ([%w_]+) = ") do
      count = count + 1
      if not page:find("| `xperf%." .. name .. "[(:]") then missing[#missing + 1] = name end
    end
    assert.is_true(count > 30)
    assert.same({}, missing)
  end)

  it("links only to its own headings", function()
    for anchor in page:gmatch("%]%(#(%w+)%)") do assert(page:lower():find("\n### " .. anchor .. "\n"), anchor) end
  end)
end)
