-- Runs busted inside xperf. The engine loads first, because busted wraps the FFI to survive reloading.
local system = require("xperf.core.system")
local root = os.getenv("XPERF_TEST_ROOT")
for _, file in ipairs(system.list_folder(root .. "/lua/xperf/core")) do
  require("xperf.core." .. file:gsub("%.lua$", ""))
end
package.path = ("%s/tests/?.lua;%s/tests/?/init.lua;%s"):format(root, root, package.path)
require("support")
-- busted reports failed tests by raising nil.
local ok, problem = pcall(require("busted.runner"), { standalone = false })
if not ok then error(problem or "some tests failed", 0) end
