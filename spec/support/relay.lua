-- Relays loopback connections to Redis, with a fault:
--   cut_after = text   once, when a request holds this text, let Redis answer it and then hang up instead
--   every_time = true  do so more than once
--   then_pause = s     wait this long before that
--   cut_chance = p     hang up at random, before or after passing bytes on
--   die_at_request = n pass on n requests, then end, as if their sender had been killed
--   trickle = seconds  pass replies on one byte at a time
--   delay = seconds    hold each reply back this long, without holding up other connections
--   port_file = path   lead each new connection to the port that this file then holds, or hang up if it holds none
local socket = require("socket")

return function(redis_port, fault)
  local listener = assert(socket.bind("127.0.0.1", 0))
  print((select(2, listener:getsockname())))
  local peers, is_redis, doomed, stop_at = {}, {}, {}, os.time() + 300
  local delayed = {}
  math.randomseed(7)

  local function hang_up(one)
    local other = peers[one]
    one:close()
    other:close()
    peers[one], peers[other] = nil, nil
  end

  local function pass(from)
    from:settimeout(0)
    local bytes, problem, partial = from:receive(65536)
    from:settimeout(nil)
    bytes = bytes or partial
    local to = peers[from]
    if doomed[from] then socket.sleep(fault.then_pause or 0) end
    if doomed[from] or math.random() < (fault.cut_chance or 0) then return hang_up(from) end
    if fault.cut_after and not is_redis[from] and bytes:find(fault.cut_after, 1, true) then
      doomed[to], fault.cut_after = true, fault.every_time and fault.cut_after
    end
    if fault.delay and is_redis[from] then
      delayed[#delayed + 1] = { due = socket.gettime() + fault.delay, to = to, bytes = bytes }
      bytes = ""
    end
    local step = is_redis[from] and fault.trickle and 1 or math.max(#bytes, 1)
    for at = 1, #bytes, step do
      if not to:send(bytes, at, at + step - 1) then return hang_up(from) end
      if is_redis[from] and fault.trickle then socket.sleep(fault.trickle) end
    end
    if fault.die_at_request and not is_redis[from] then
      fault.die_at_request = fault.die_at_request - 1
      if fault.die_at_request == 0 then
        to:receive(1)
        os.exit(0)
      end
    end
    if problem and problem ~= "timeout" then hang_up(from) end
  end

  -- Returns how long it is until the next one is due.
  local function send_delayed()
    while delayed[1] and delayed[1].due <= socket.gettime() do
      local reply = table.remove(delayed, 1)
      reply.to:send(reply.bytes)
    end
    return delayed[1] and math.max(delayed[1].due - socket.gettime(), 0) or 1
  end

  local function current_port()
    if not fault.port_file then return redis_port end
    local file = assert(io.open(fault.port_file))
    local port = tonumber(file:read("*a"))
    file:close()
    return port
  end

  local function accept()
    local client, port = listener:accept(), current_port()
    local redis = port and socket.connect("127.0.0.1", port)
    if not redis then return client:close() end
    client:setoption("tcp-nodelay", true)
    redis:setoption("tcp-nodelay", true)
    peers[client], peers[redis], is_redis[redis] = redis, client, true
  end

  while os.time() < stop_at do
    local watched = { listener }
    for one in pairs(peers) do
      watched[#watched + 1] = one
    end
    for _, ready in ipairs((socket.select(watched, nil, send_delayed()))) do
      if ready == listener then
        accept()
      elseif peers[ready] then
        pass(ready)
      end
    end
  end
end
