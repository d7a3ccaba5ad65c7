-- What can befall Redis, done to real servers at a moment of the spec's choosing.
local raw = require("spec.support.raw")
local support = require("spec.support")

local faults = {}

function faults.is_master(server) return raw(server, "ROLE")[1] == "master" end

function faults.masters(servers)
  local masters = {}
  for _, server in ipairs(servers) do
    if faults.is_master(server) then masters[#masters + 1] = server end
  end
  return masters
end

function faults.keys(servers, pattern)
  local keys = {}
  for _, server in ipairs(faults.masters(servers)) do
    for _, key in ipairs(raw(server, "KEYS", pattern or "*")) do
      keys[#keys + 1] = { server = server, name = key }
    end
  end
  return keys
end

-- The names of all keys, but for those that only say that a board was deleted, or that there were bans from realms.
function faults.remains(servers)
  local names = {}
  for _, key in ipairs(faults.keys(servers)) do
    local is_of_deleted = key.name:find(":root$")
      and raw(key.server, "GET", key.name):find('^{"format":3,"life":"%x+"}$')
    local has_no_verdict = key.name:find("}:verdicts$")
      and not table.concat(raw(key.server, "HKEYS", key.name)):find("ban:")
    if not (is_of_deleted or has_no_verdict) then names[#names + 1] = key.name end
  end
  return names
end

-- Saves waiting for the lease of a process that is known to be dead or stalled.
function faults.expire_leases(servers)
  for _, key in ipairs(faults.keys(servers, "*:root")) do
    raw(
      key.server,
      "SET",
      key.name,
      (raw(key.server, "GET", key.name):gsub('"expires_at_ms":%d+', '"expires_at_ms":1'))
    )
  end
end

-- Saves waiting for `request_ttl_s`. The keys stay, as they do while later writes renew them.
function faults.expire_request_ids(servers)
  for _, key in ipairs(faults.keys(servers, "*:requests")) do
    raw(key.server, "ZUNIONSTORE", key.name, 1, key.name, "WEIGHTS", 0)
  end
end

-- A message about one move that arrives during the next can leave a slot with no owner.
local function await_quiet_bus(masters)
  support.eventually(function()
    local on_their_way = 0
    for _, master in ipairs(masters) do
      local info = raw(master, "CLUSTER", "INFO")
      for _, kind in ipairs({ "pong", "update" }) do
        local function count(what) return info:match(("messages_%s_%s:(%%d+)"):format(kind, what)) or 0 end
        on_their_way = on_their_way + count("sent") - count("received")
      end
    end
    return on_their_way == 0
  end)
end

-- Ends the move of a slot whose keys have all arrived.
function faults.hand_over(masters, slot, to)
  local owner = raw(to, "CLUSTER", "MYID")
  raw(to, "CLUSTER", "SETSLOT", slot, "NODE", owner)
  await_quiet_bus(masters)
  for _, master in ipairs(masters) do
    raw(master, "CLUSTER", "SETSLOT", slot, "NODE", owner)
  end
  await_quiet_bus(masters)
end

-- Starts to move every slot that holds a key to the next master, and moves this share of its keys. Returns a function
-- that finishes the move.
function faults.migrate(servers, share)
  local masters, moves = faults.masters(servers), {}
  local function move_keys(move, count)
    for _, key in ipairs(raw(move.from, "CLUSTER", "GETKEYSINSLOT", move.slot, count)) do
      raw(move.from, "MIGRATE", move.to.host, move.to.port, key, 0, 5000)
    end
  end
  for index, from in ipairs(masters) do
    for _, key in ipairs(raw(from, "KEYS", "*")) do
      local slot = raw(from, "CLUSTER", "KEYSLOT", key)
      moves[slot] = { slot = slot, from = from, to = masters[index % #masters + 1] }
    end
  end
  for slot, move in pairs(moves) do
    raw(move.to, "CLUSTER", "SETSLOT", slot, "IMPORTING", raw(move.from, "CLUSTER", "MYID"))
    raw(move.from, "CLUSTER", "SETSLOT", slot, "MIGRATING", raw(move.to, "CLUSTER", "MYID"))
    move_keys(move, math.floor(raw(move.from, "CLUSTER", "COUNTKEYSINSLOT", slot) * share))
  end
  return function()
    for slot, move in pairs(moves) do
      move_keys(move, 100000)
      faults.hand_over(masters, slot, move.to)
    end
  end
end

-- Redis starts again with all that it had, and with another hash seed.
function faults.restart_whole(servers)
  for _, server in ipairs(servers) do
    raw(server, "SAVE")
    server:restart()
  end
end

-- How often the servers have run a command, in scripts or not. `command` is a pattern for its name.
function faults.count_calls(servers, command)
  local count = 0
  for _, server in ipairs(servers) do
    for calls in raw(server, "INFO", "commandstats"):gmatch("cmdstat_" .. command .. ":calls=(%d+)") do
      count = count + tonumber(calls)
    end
  end
  return count
end

function faults.count_scans(servers) return faults.count_calls(servers, "[hzs]scan") end

function faults.master_of(servers, replica)
  local port = raw(replica, "ROLE")[3]
  for _, server in ipairs(servers) do
    if server.port == port then return server end
  end
end

function faults.await_catching_up(servers, replica)
  support.eventually(function()
    local offset, role = raw(faults.master_of(servers, replica), "ROLE")[2], raw(replica, "ROLE")
    return role[4] == "connected" and role[5] >= offset
  end)
end

-- A node lists a new replica only once it has heard from it, which a greeting brings about.
function faults.await_listing(servers, replica)
  for _, server in ipairs(faults.masters(servers)) do
    support.eventually(function()
      for _, range in ipairs(raw(server, "CLUSTER", "SLOTS")) do
        if range[4] and range[4][2] == replica.port then return true end
      end
      raw(replica, "CLUSTER", "MEET", server.host, server.port)
    end)
  end
end

-- From now on the replica gets nothing. Pausing it would not do, since its socket would keep what it missed.
function faults.cut_off(servers, replica)
  faults.await_catching_up(servers, replica)
  raw(replica, "CONFIG", "SET", "masterauth", "wrong")
  raw(replica, "CLIENT", "KILL", "TYPE", "master")
end

function faults.reconnect(replica) raw(replica, "CONFIG", "SET", "masterauth", "") end

-- A takeover by a node that has not heard of the last one can leave slots with no owner.
local function await_agreement(servers)
  support.eventually(function()
    local epochs = {}
    for _, server in ipairs(servers) do
      local info = raw(server, "CLUSTER", "INFO")
      epochs[info:find("cluster_state:ok") and info:match("cluster_current_epoch:(%d+)") or "down"] = true
    end
    return not epochs.down and next(epochs, (next(epochs))) == nil
  end)
end

-- Makes a Cluster's replica the master, with whatever it has.
function faults.promote(servers, replica)
  local old_master, id = faults.master_of(servers, replica), raw(replica, "CLUSTER", "MYID")
  await_agreement(servers)
  raw(replica, "CLUSTER", "FAILOVER", "TAKEOVER")
  faults.reconnect(replica)
  for _, server in ipairs(servers) do
    support.eventually(function() return raw(server, "CLUSTER", "NODES"):find(id .. " %S+ %S*master") end)
  end
  support.eventually(function() return not faults.is_master(old_master) end)
  await_agreement(servers)
end

return faults
