---The whole screen and the keyboard, through ncurses, which only the browser pays to load.
local descriptor = require("xperf.core.descriptor")
local engine = require("xperf.core.reading")
local ffi = require("ffi")
local system = require("xperf.core.system")
local C = engine.C

ffi.cdef([[
  void *newterm(const char *type, void *output, void *input);
  int setupterm(const char *type, int fd, int *status), del_curterm(void *description);
  const char *tigetstr(const char *capability);
  extern void *cur_term;
  extern void *stdscr, *curscr;
  int endwin(void), cbreak(void), noecho(void), nonl(void), start_color(void), use_default_colors(void);
  int keypad(void *window, bool on), nodelay(void *window, bool on), clearok(void *window, bool on);
  int curs_set(int visibility), set_escdelay(int milliseconds), init_pair(short pair, short text, short ground);
  int werase(void *window), wrefresh(void *window), wgetch(void *window), wattrset(void *window, int attributes);
  int getmaxx(void *window), getmaxy(void *window), mvwaddstr(void *window, int y, int x, const char *text);
  void *dlopen(const char *name, int flags);
  void *sysv_signal(int number, int (*handler)(void));
]])

local SIGQUIT, SIGILL, SIGABRT, SIGFPE, SIGUSR1, SIGSEGV, SIGUSR2, SIGALRM = 3, 4, 6, 8, 10, 11, 12, 14
local LIBRARY, RTLD_LAZY, RTLD_NODELETE, SIGHUP = "libncursesw.so.6", 1, 0x1000, 1
local ENDING, FATAL = { SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM }, { SIGILL, SIGABRT, SIGFPE, SIGSEGV }
local REVERSE, BOLD, PAIR = 2 ^ 18, 2 ^ 21, 2 ^ 8
local COLOURS = { hot = 1, warm = 2, note = 3, source = 6 }
local KEYS = {
  [8] = "backspace", [9] = "tab", [10] = "enter", [12] = "redraw", [13] = "enter", [27] = "escape", [32] = " ",
  [127] = "backspace", [258] = "down", [259] = "up", [260] = "left", [261] = "right", [262] = "home",
  [263] = "backspace", [265] = "f1", [338] = "pagedown", [339] = "pageup", [343] = "enter", [353] = "backtab",
  [360] = "end",
}
local MOST_EMPTY_READS = 100

---@alias xperf.Style "bar"|"title"|"hot"|"warm"|"note"|"source"

---@class xperf.Terminal
---@field package curses any
---@field package keyboard file*
---@field package styles table<xperf.Style, integer>
---@field package empty_reads integer
---@field package signal? integer
local Terminal = {}
Terminal.__index = Terminal

local terminal = {}

---Whether ncurses is installed, knows this terminal, and can move its cursor.
---@return boolean
function terminal.is_usable()
  local keyboard = io.open("/dev/tty")
  -- It stays loaded for good, since its signal handlers do.
  if not keyboard or not keyboard:close() or C.dlopen(LIBRARY, RTLD_LAZY + RTLD_NODELETE) == nil then return false end
  local curses = ffi.load(LIBRARY) --[[@as any]]
  if curses.setupterm(nil, 1, engine.new("int[1]")) ~= 0 then return false end
  local can_move = curses.tigetstr("cup") ~= nil
  curses.del_curterm(curses.cur_term)
  return can_move
end

---Takes the screen over, until `close`.
---@return xperf.Terminal
function terminal.open()
  local curses = ffi.load(LIBRARY) --[[@as any]]
  local keyboard = assert(io.open("/dev/tty")) -- standard input may be the recording
  os.setlocale("C.UTF-8", "ctype")
  system.catch_interrupts()
  if curses.newterm(nil, io.stdout, keyboard) == nil then error("cannot take the terminal over; use --stdio", 0) end
  for _, number in ipairs(ENDING) do C.xp_signal_catch(number) end
  -- The handler runs once; when it returns, the fault comes again and ends xperf.
  for _, number in ipairs(FATAL) do C.sysv_signal(number, curses.endwin) end
  C.xp_before_input_failure(curses.endwin)
  curses.cbreak()
  curses.noecho()
  curses.nonl()
  curses.curs_set(0)
  curses.set_escdelay(25)
  curses.keypad(curses.stdscr, true)
  curses.nodelay(curses.stdscr, true)
  local styles = { bar = REVERSE, title = BOLD }
  if require("xperf.core.sink").descriptor(1).colour and curses.start_color() == 0 then
    curses.use_default_colors()
    for style, colour in pairs(COLOURS) do
      styles[style] = curses.init_pair(colour, colour, -1) == 0 and colour * PAIR or 0
    end
  end
  return setmetatable({ curses = curses, keyboard = keyboard, styles = styles, empty_reads = 0 }, Terminal)
end

function Terminal:close()
  self.curses.endwin()
  for _, number in ipairs(FATAL) do C.sysv_signal(number, nil) end
  C.xp_before_input_failure(nil)
end

---Starts a new picture.
---@return integer columns
---@return integer lines
function Terminal:erase()
  local curses = self.curses
  curses.werase(curses.stdscr)
  return curses.getmaxx(curses.stdscr), curses.getmaxy(curses.stdscr)
end

---@param line integer From 0, as is the column.
---@param column integer
---@param text string Inert, and short enough for the line.
---@param style? xperf.Style
function Terminal:put(line, column, text, style)
  local curses = self.curses
  curses.wattrset(curses.stdscr, self.styles[style] or 0)
  curses.mvwaddstr(curses.stdscr, line, column, text)
end

function Terminal:show()
  self.curses.wrefresh(self.curses.stdscr)
end

---The next key: one byte, or a name from KEYS. Any other, and a change of size, is "".
---@param nanoseconds number How long to wait for one.
---@return string?
function Terminal:key(nanoseconds)
  local curses = self.curses
  local code = curses.wgetch(curses.stdscr)
  if code < 0 and descriptor.wait({ C.fileno(self.keyboard) }, nanoseconds, true) then
    code = curses.wgetch(curses.stdscr)
    -- A terminal that has gone away is always ready, and under nohup no signal says so.
    self.empty_reads = code < 0 and self.empty_reads + 1 or 0
  end
  if code < 0 then return nil end
  if KEYS[code] == "redraw" then curses.clearok(curses.curscr, true) end
  return KEYS[code] or code > 32 and code < 256 and string.char(code) or ""
end

---@return integer? signal One that asks xperf to end.
function Terminal:interrupted()
  for _, number in ipairs(ENDING) do self.signal = C.xp_signal_take(number) and number or self.signal end
  return system.interrupted() or self.signal or self.empty_reads > MOST_EMPTY_READS and SIGHUP or nil
end

return terminal
