---Walks the records that a recorder added to the kernel's, for code that parses them itself.
local cursor = require("xperf.core.cursor")
local engine = require("xperf.core.reading")
local C = engine.C

local HEADER_SIZE = 8

---Reads a session to its end.
---@param session xperf.Session
---@param handlers table<integer, fun(body: xperf.Cursor)> By record type.
---@param unconverted table<integer, any> The types that the reader leaves in the file's byte order.
return function(session, handlers, unconverted)
  local batch = engine.new("xp_batch")
  for kind in pairs(handlers) do C.xp_session_select_record(session.handle, kind, true) end
  repeat
    C.xp_session_next(session.handle, batch)
    for i = 0, batch.count - 1 do
      local row = batch.rows[i]
      local swap = session.recording.swapped and unconverted[row.type] ~= nil
      local handle = handlers[row.type]
      if handle then handle(cursor.over({ bytes = row.record + HEADER_SIZE, size = row.size - HEADER_SIZE }, swap)) end
    end
  until batch.ended
end
