-- Runs the examples of one page as one program. It replaces `print`, so it needs a process of its own.
-- It writes a JSON list with a report for each example:
--   printed   the lines of output
--   called    the proxy's methods that were called
--   failures  the code and the text of each error that one of them returned
local json = require("dkjson")
local manual = require("spec.support.manual")
local process = require("spec.support.process")
local redis = require("shield.leaderboard.redis")

local reports, report = {}, nil

local function begin_example()
  if package.loaded["skynet"] then package.loaded["skynet"].run() end
  report = { printed = {}, called = {}, failures = {} }
  reports[#reports + 1] = report
end

local function record_print(...)
  local words = {}
  for index = 1, select("#", ...) do
    words[index] = tostring((select(index, ...)))
  end
  table.insert(report.printed, table.concat(words, " "))
end

local function record_result(ok, ...)
  if ok == false then
    local err = ...
    table.insert(report.failures, { code = err.code, text = tostring(err) })
  end
  return ok, ...
end

-- A proxy that does the same, and reports its calls.
local function watch(proxy)
  local watched = {}
  local function index(_, name)
    if name == "async" then return watch(proxy.async) end
    if not proxy[name] then return nil end
    return function(first, ...)
      table.insert(report.called, name)
      if first == watched then first = proxy end
      if name ~= "yielding" and name ~= "realm" then return record_result(proxy[name](first, ...)) end
      local other, err = record_result(proxy[name](first, ...))
      return other and watch(other), err
    end
  end
  return setmetatable(watched, { __index = index })
end

local function watch_new_proxies()
  local metatable = getmetatable(redis)
  local open = metatable.__call
  function metatable.__call(...)
    local proxy, err = open(...)
    return proxy and watch(proxy), err
  end
end

local function run_command(command)
  local output, status = process.shell(command)
  assert(status == 0, command .. " failed: " .. output)
  for line in output:gmatch("[^\n]+") do
    record_print(line)
  end
end

local function console_as_lua(text, port)
  local calls = {}
  for command in ("\n" .. text):gmatch("\n%$ ([^\n]*)") do
    -- With --no-raw, redis-cli prints what it would on a terminal.
    local private = command:gsub("redis%-cli", "redis-cli --no-raw -p " .. port)
    calls[#calls + 1] = ("run_command(%q)"):format(private)
  end
  return table.concat(calls, " ")
end

-- Each line of code keeps its number, so that an error names its place on the page.
local function program_of(page, port)
  local program = "local begin_example, run_command = ..."
  for _, example in ipairs(manual.examples(page)) do
    local _, newlines = program:gsub("\n", "")
    local text = manual.text(example, port)
    local code = example.language == "lua" and text or console_as_lua(text, port)
    program = program .. ("\n"):rep(example.line - 1 - newlines) .. " begin_example();\n" .. code
  end
  return program
end

-- A block that starts with a comment such as `# app.yaml` is a file that the examples may read.
local function write_files(page, port)
  for _, block in ipairs(page.blocks) do
    local name = block.lines[1]:match("^# ([%w_]+%.%l+)$")
    if name then process.write_file(manual.text(block, port), name) end
  end
end

return function(path, port, in_skynet)
  local page = manual.read(path)
  local skynet = in_skynet and require("spec.support.skynet")
  write_files(page, port)
  watch_new_proxies()
  _G.print = record_print

  local program = assert((loadstring or load)(program_of(page, port), "@" .. path))
  program(begin_example, run_command)
  if skynet then skynet.run() end
  io.write(json.encode(reports))
end
