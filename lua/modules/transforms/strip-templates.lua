-- Gives all the instances of a template or generic function one name, in C++, Rust and Go.
local xperf = require("xperf")

-- Longest first, so that `operator<<` is not read as `operator<` and the start of some arguments.
local OPERATORS = { "<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "->", "()", "[]", "<", ">" }

---@param name string
---@param at integer
---@return integer? last Where the operator's name that starts here ends.
local function operator_end(name, at)
  local word_end = select(2, name:find("^%f[%w_]operator%f[^%w_]", at))
  if not word_end then return nil end
  for _, sign in ipairs(OPERATORS) do
    if name:sub(word_end + 1, word_end + #sign) == sign then return word_end + #sign end
  end
  return select(2, name:find("^[-+*/%%^&|~!=,]*", word_end + 1))
end

---@param name string
---@param at integer Of a "<".
---@return integer? last Of its ">". Those in parentheses, in operators' names and in Rust's "->" do not count.
local function closing_bracket(name, at)
  local depth = 0
  while at <= #name do
    local skipped = select(2, name:find("^%b()", at)) or select(2, name:find("^%->", at)) or operator_end(name, at)
    local character = not skipped and name:sub(at, at)
    if character == "<" then depth = depth + 1 end
    if character == ">" then depth = depth - 1 end
    if depth == 0 then return at end
    at = (skipped or at) + 1
  end
end

---Arguments follow a name. Other brackets are part of one: Rust's `<T as Trait>`, Python's `<module>`, Java's `<init>`.
---@param name string
---@param at integer Of a "<".
---@return integer? first Of what to remove, which includes the "::" of Rust's `parse::<u8>`.
local function arguments_start(name, at)
  local before = name:sub(math.max(at - 2, 1), at - 1)
  if before:find("[%w_%]]$") then return at end
  local is_name = name:find("^<impl ", at) or name:find("^<c?l?init>", at) or name:find("^<[%w_.]+>:/", at)
  if before == "::" and not is_name and not name:find("^py::") then return at - 2 end
end

---@param name string
---@return string
local function without_angle_brackets(name)
  local pieces, from = {}, 1
  local at = 1 ---@type integer?
  while at do
    local first, bracket = nil, at
    local operator = operator_end(name, at)
    if operator then
      bracket = select(2, name:find("^ ?<", operator + 1))
      first = bracket and operator + 1
    elseif name:sub(at, at) == "<" then
      first = arguments_start(name, at)
    end
    local last = first and closing_bracket(name, bracket --[[@as integer]])
    if last then pieces[#pieces + 1], from = name:sub(from, first - 1), last + 1 end
    at = name:find("[<o]", (last or operator or at) + 1)
  end
  return table.concat(pieces) .. name:sub(from)
end

return xperf.transform {
  about = "Removes template and generic arguments, so that all instances are one function",
  frame = function(frame)
    local name = frame.name
    if name:find("<", 1, true) then return without_angle_brackets(name) end
    local is_go = name:find("^[%w_/.%-]+%.[(*]*[%w_]+%[[^%]]")
    if is_go then return (name:gsub("([%w_])%b[]", "%1")) end
  end,
  examples = {
    { stack = { "std::vector<std::pair<int, char> >::emplace_back<int>" }, gives = { "std::vector::emplace_back" } },
    { stack = { "std::operator<< <std::char_traits<char> >" }, gives = { "std::operator<<" } },
    { stack = { "Less<int>::operator()<long>" }, gives = { "Less::operator()" } },
    { stack = { "<alloc::vec::Vec<T> as core::ops::Drop>::drop" },
      gives = { "<alloc::vec::Vec as core::ops::Drop>::drop" } },
    { stack = { "core::ptr::drop_in_place::<fn() -> u8>" }, gives = { "core::ptr::drop_in_place" } },
    { stack = { "main.(*List[go.shape.int]).Push" }, gives = { "main.(*List).Push" } },
  },
}
