-- What most specs share.
local assert = require("luassert")
local busted = require("busted")
local redis = require("shield.leaderboard.redis")
local socket = require("socket")
local testing = require("shield.leaderboard.testing")

local support = {
  raw = require("spec.support.raw"),
  has_integers = math.type ~= nil,
  unpack = table.unpack or unpack,
  sleep = socket.sleep,
  now = socket.gettime,
  -- By proxy, the settings with which another process reaches the same Redis.
  configs = setmetatable({}, { __mode = "k" }),
}

function support.merged(...)
  local result = {}
  for _, one in ipairs({ ... }) do
    for key, value in pairs(one) do
      result[key] = value
    end
  end
  return result
end

function support.joined(...)
  local result = {}
  for _, list in ipairs({ ... }) do
    for _, item in ipairs(list) do
      result[#result + 1] = item
    end
  end
  return result
end

-- Runs the function as a coroutine, and resumes it until it ends.
function support.drive(body, ...)
  local thread = coroutine.create(body)
  local function step(resumed, ...)
    if not resumed then error(..., 0) end
    if coroutine.status(thread) == "dead" then return ... end
    socket.sleep(0.00002)
    return step(coroutine.resume(thread))
  end
  return step(coroutine.resume(thread, ...))
end

local function through_yielding(plain)
  local yielding, proxy = plain:yielding(coroutine.yield), {}
  return setmetatable(proxy, {
    __index = function(_, name)
      if type(yielding[name]) ~= "function" then return plain[name] end
      if name == "realm" then
        return function(_, realm)
          local inner, err = plain:realm(realm)
          return inner and through_yielding(inner), err
        end
      end
      return function(first, ...)
        return support.drive(function(...) return yielding[name](...) end, first == proxy and yielding or first, ...)
      end
    end,
  })
end

local opened = 0

-- A proxy on an instance of its own, which like a new process remembers nothing. With SPEC_YIELDING set, every
-- call goes through a yielding proxy.
function support.open(config, more)
  opened = opened + 1
  local proxy, err = redis(support.merged({ queue_limit = 1000000 + opened }, config, more or {}))
  if not proxy then error(tostring(err), 2) end
  proxy = os.getenv("SPEC_YIELDING") and through_yielding(proxy) or proxy
  support.configs[proxy] = config
  return proxy
end

-- Runs `body` as a block on one server, and as another on a Cluster. `world.lb` is new for each test.
function support.on_each_deployment(title, body)
  for name, start in pairs({ ["one server"] = testing.start, ["a Cluster"] = testing.start_cluster }) do
    busted.describe(title .. ", on " .. name, function()
      local world, deployment = {}, nil
      busted.lazy_setup(function()
        deployment = start()
        world.config, world.servers = deployment.config, deployment.servers or { deployment }
      end)
      busted.lazy_teardown(function() deployment:stop() end)
      busted.before_each(function()
        for _, server in ipairs(world.servers) do
          support.raw(server, "FLUSHALL")
        end
        world.lb = support.open(world.config)
      end)
      body(world)
    end)
  end
end

-- Gives the enclosing block a server, and each test an empty one and a new proxy.
function support.with_redis(receive, options)
  local server
  busted.lazy_setup(function() server = testing.start(options) end)
  busted.lazy_teardown(function() server:stop() end)
  busted.before_each(function()
    support.raw(server, "FLUSHALL")
    receive(support.open(server.config), server)
  end)
end

function support.must(ok, ...)
  if ok ~= true then error("the call failed: " .. tostring((...)), 2) end
  return ...
end

local function take_times(value)
  if type(value) ~= "table" then return value end
  if value.reached_at then
    assert.is_true(value.reached_at > 1e9 and value.reached_at % 1 == 0)
    value.reached_at = nil
  end
  for _, inner in pairs(value) do
    take_times(inner)
  end
  return value
end
-- Takes `reached_at` out of every entry, for a comparison that cannot know the second.
support.without_times = take_times

function support.must_without_times(ok, result, ...) return support.must(ok, take_times(result), ...) end

-- Checks that the call failed with this code, and that its message holds each of the texts.
function support.fails(code, texts, ok, err)
  assert.is_false(ok)
  assert.equal(code, err.code, tostring(err))
  for _, text in ipairs(type(texts) == "table" and texts or { texts }) do
    assert.truthy(err.message:find(text, 1, true), ("%q is not in: %s"):format(text, err.message))
  end
  return err
end

function support.column(entries, key)
  local values = {}
  for index, entry in ipairs(entries) do
    values[index] = entry[key] or entry.fields[key]
  end
  return values
end

function support.ids(ok, entries) return support.column(support.must(ok, entries), "player_id") end

-- Writes id, score, id, score... in that order.
function support.write(lb, board, ...)
  local flat = { ... }
  for at = 1, #flat, 2 do
    support.must(lb:set_entry(board, flat[at], { score = flat[at + 1] }))
  end
end

-- Players p1 to pN, with `score_of(n)`, by default n. Every row has the further keys of `more`.
function support.fill(lb, board, count, score_of, options, more)
  for first = 1, count, 5000 do
    local rows = {}
    for n = first, math.min(first + 4999, count) do
      rows[#rows + 1] =
        support.merged(more or {}, { player_id = "p" .. n, fields = { score = score_of and score_of(n) or n } })
    end
    support.must(lb:set_entries(board, rows, options))
  end
end

function support.score(lb, board, id)
  local entry = support.must(lb:get_entry(board, id))
  return entry and entry.fields.score
end

-- A whole ranking as text, a line for each entry.
function support.listing(lb, board)
  local lines = {}
  for place, entry in ipairs(support.must(lb:top_n(board, 10000))) do
    lines[place] = ("%d %s %d %s"):format(entry.rank, entry.player_id, entry.fields.score, tostring(entry.data))
  end
  return table.concat(lines, "\n")
end

function support.stored_definition(lb, name)
  local described = support.must(lb:describe_board(name))
  return described and described.definition
end

function support.round_trips(lb, action)
  local before = support.must(lb:stats()).round_trips
  action()
  return support.must(lb:stats()).round_trips - before
end

function support.eventually(condition)
  local deadline = socket.gettime() + 60
  while not condition() do
    if socket.gettime() > deadline then error("the condition never held", 2) end
    socket.sleep(0.02)
  end
end

-- Makes a call again while it times out. For one that is safe to repeat, on a proxy whose timeout is so short that a
-- stall of the machine could pass it.
function support.despite_stalls(proxy, method, ...)
  local ok, result
  for _ = 1, 10 do
    ok, result = proxy[method](proxy, ...)
    if ok or not result.message:find("timed out") then break end
  end
  return ok, result
end

-- The same numbers on every Lua.
function support.random(seed)
  local state = seed * 7919 % 2147483646 + 1
  return function(low, high)
    state = state * 48271 % 2147483647
    if type(low) == "table" then return low[math.floor(state / 7) % #low + 1] end
    return low + math.floor(state / 7) % (high - low + 1)
  end
end

-- A definition for each layout that takes a field named score.
support.layouts = { packed = {}, wide = { fields = { { name = "score", type = "int64" } } }, sharded = { shards = 5 } }

return support
