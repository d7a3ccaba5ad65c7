-- Runs nginx on a free loopback port with a copy of a folder's configuration, and the module built for LuaJIT.
local json = require("dkjson")
local process = require("spec.support.process")
local socket = require("socket")

return function(folder, url, wrapper)
  local dir, port = process.shell("mktemp -d"), process.free_port()
  for _, source in ipairs({ folder, "lua", process.built("nginx-module", "lua/luajit") }) do
    process.shell(("cp -r %s/. %s"):format(source, dir))
  end
  process.shell("chmod -R a+rX " .. dir)
  local conf = process.read_file(dir .. "/nginx.conf"):gsub(":8080", ":" .. port)
  process.write_file(conf, dir .. "/nginx.conf")
  local command = "cd %s; echo $$; exec env -u LUA_PATH LUA_CPATH='%s/?.so;;' PATH=\"$PATH:/usr/sbin\" "
    .. "SHIELD_LEADERBOARD_URL=%s %s nginx -p %s/ -e stderr -c nginx.conf 2>&1"
  local pipe = assert(io.popen(command:format(dir, dir, url, wrapper or "", dir)))
  local nginx = { pid = pipe:read("*l"), port = port }

  -- Sends a request, and returns a function that waits for its status and its JSON body.
  function nginx.send(path)
    local connection = assert(socket.connect("127.0.0.1", port))
    connection:settimeout(60)
    connection:send("GET " .. path .. " HTTP/1.0\r\n\r\n")
    return function()
      local status, body = assert(connection:receive("*a")):match("^%S+ (%d+).-\r\n\r\n(.*)")
      connection:close()
      return tonumber(status), json.decode(body or ""), body
    end
  end

  function nginx.reload() os.execute("kill -HUP " .. nginx.pid) end

  -- Returns what nginx logged.
  function nginx.stop()
    os.execute("kill -QUIT " .. nginx.pid)
    local log = pipe:read("*a")
    pipe:close()
    process.shell("rm -rf " .. dir)
    return log
  end

  for _ = 1, 1000 do
    local probe = socket.connect("127.0.0.1", port)
    if probe then
      probe:close()
      return nginx
    end
    socket.sleep(0.01)
  end
  error("nginx did not start: " .. nginx.stop())
end
