-- `model_run` on the boards of several realms, through the proxies of all that hold them.
local Model = require("spec.support.model")
local assert = require("luassert")
local faults = require("spec.support.faults")
local plain = require("spec.support.model_run")
local support = require("spec.support")

local must = support.must_without_times
-- By what their boards' names start with. Each comes after the one around it.
local REALMS = { "", "s1:", "s17:", "s1:a:", "s1:a:b:", "s1:7:", "{区}*:" }
local NAMES = { "power", "s1", "a" }
local SUSPECTS = { "a", "\255\255", "p:1", "p:10", "n1" }
local ALL = { all = true }

local function holds(realm, name) return name:sub(1, #realm) == realm end
local function realm_around(name) return name:match("^(.*:).") or "" end

local function sorted(list)
  table.sort(list, Model.bytes_before)
  return list
end

local World = {}
World.__index = World

-- By one of the ways that lead there.
function World:proxy(realm)
  if realm == "" then return self.lb end
  local outer = self.random({ "", realm_around(realm) })
  local name = realm:sub(#outer + 1, -2)
  return assert(self:proxy(outer):realm(tonumber(name) or name))
end

function World:boards_in(realm)
  local runs = {}
  for _, run in ipairs(self.runs) do
    runs[#runs + 1] = holds(realm, run.full_name) and run or nil
  end
  return runs
end

-- Lets the run go on through any realm that holds its board, and returns that.
function World:enter(run)
  local realm
  repeat
    realm = self.random(REALMS)
  until holds(realm, run.full_name)
  run.lb, run.name = self:proxy(realm), run.full_name:sub(#realm + 1)
  return realm
end

function World:any_board()
  local run = self.random(self.runs)
  self:enter(run)
  return run
end

function World:check_every_board()
  for _, run in ipairs(self.runs) do
    local board = support.merged(run:board(), { name = run.full_name })
    assert.same(run.model:list(board), must(self.lb:top_n(board, 50)), run.full_name)
    for _, id in ipairs(SUSPECTS) do
      assert.equal(run.model.banned[id] or false, must(self.lb:is_banned(run.full_name, id)), run.full_name)
    end
  end
end

local steps = {}

function steps.create(world)
  local random = world.random
  local full_name = random(REALMS) .. random(NAMES)
  for _, run in ipairs(world.runs) do
    if run.full_name == full_name then return end
  end
  local definition, operator = plain.random_definition(random, { shards = random({ 1, 1, 3 }) })
  definition.profiles = random({ false, true, "realm", "realm" }) or nil
  local run = { random = random, definition = definition, operator = operator, full_name = full_name }
  setmetatable(run, plain.Run).model = Model.new(definition)
  local realm = world:enter(run)
  -- The clock has run on since the last board began, and ties would follow it back.
  world.now = (world.now or 1798027200) + 60
  run.now = world.now
  run:begin(run.lb, run.name)
  if definition.profiles == "realm" then
    run.shares_with, run.model.profiles = realm, world.profiles[realm]
  end
  for id in pairs(world.banned[realm_around(full_name)]) do
    run.model:ban(id)
  end
  table.insert(world.runs, run)
  for _, id in ipairs(SUSPECTS) do
    local arguments, check = plain.calls.set_entry(run, { name = run.name }, id)
    check(run.lb:set_entry(run.name, support.unpack(arguments)))
  end
end

function steps.delete(world)
  if #world.runs < 4 then return end
  local deleted = table.remove(world.runs, world.random(1, #world.runs))
  world:enter(deleted)
  must(deleted.lb:delete_board(deleted.name))
  for _, run in ipairs(world.runs) do
    if run.shares_with == deleted.shares_with then return end
  end
  if deleted.shares_with then world.profiles[deleted.shares_with] = {} end
end

function steps.play(world)
  plain.steps[world.random({ "single", "batch", "queued", "rows", "pages" })](world:any_board())
end

function steps.set_profile(world)
  local run, id, name = world:any_board(), world.random(SUSPECTS), "name" .. world.random(1, 99)
  if not run.definition.profiles then return end
  must(run.lb:set_profile(run.name, id, { name = name }))
  run.model.profiles[id] = { name = name }
end

function steps.ban_on_one(world)
  local run, id, change = world:any_board(), world.random(SUSPECTS), world.random({ "ban", "unban" })
  must(run.lb[change .. "_player"](run.lb, run.name, id))
  run.model[change](run.model, id)
end

function steps.ban_on_all(world)
  local realm, id, change = world.random(REALMS), world.random(SUSPECTS), world.random({ "ban", "unban" })
  local proxy = world:proxy(realm)
  must(proxy[change .. "_player"](proxy, ALL, id))
  for _, inner in ipairs(REALMS) do
    if holds(realm, inner) then world.banned[inner][id] = change == "ban" or nil end
  end
  for _, run in ipairs(world:boards_in(realm)) do
    run.model[change](run.model, id)
  end
end

-- It takes away the bans and the profiles that belong to the realm, and leaves those from further out.
function World:erase(realm, id)
  local erased = 0
  for _, inner in ipairs(REALMS) do
    if holds(realm, inner) then
      self.banned[inner][id] = inner ~= "" and self.banned[realm_around(inner)][id] and self.banned[inner][id] or nil
      self.profiles[inner][id] = nil
    end
  end
  for _, run in ipairs(self:boards_in(realm)) do
    local model = run.model
    local was_banned, shared_profile = model.banned[id], run.shares_with and model.profiles[id]
    erased = erased + model:erase(id)
    model.banned[id], model.profiles[id] = was_banned and self.banned[realm_around(run.full_name)][id], shared_profile
  end
  return erased
end

function steps.erase(world)
  local realm, ids, erased = world.random(REALMS), {}, 0
  for index = 1, world.random(1, 2) do
    ids[index] = world.random(SUSPECTS)
    erased = erased + world:erase(realm, ids[index])
  end
  assert.equal(erased, must(world:proxy(realm):erase_player(#ids == 1 and ids[1] or ids)))
end

function steps.look(world)
  local realm, id = world.random(REALMS), world.random(SUSPECTS)
  local proxy, names, entries, banned = world:proxy(realm), {}, {}, {}
  for index, run in ipairs(world:boards_in(realm)) do
    names[index] = run.full_name:sub(#realm + 1)
    for _, ranking in pairs(run.model.rankings) do
      entries[#entries + 1] = ranking[id] and names[index]
    end
  end
  for one in pairs(world.banned[realm]) do
    banned[#banned + 1] = one
  end
  assert.same(sorted(names), must(proxy:list_boards()))
  assert.same(sorted(entries), support.column(must(proxy:find_player(id)), "board"))
  assert.same(sorted(banned), must(proxy:list_bans(ALL)).player_ids)
  assert.equal(world.banned[realm][id] or false, must(proxy:is_banned(ALL, id)))
  assert.equal(0, must(proxy:maintain()))
end

-- Puts a board's name where formats 1 and 2 have it.
function steps.list_as_released(world)
  local key, name = faults.keys(world.servers, "*}:names")[1], world.random(world.runs).full_name
  if not key then return end
  support.raw(key.server, "ZREM", key.name, name)
  support.raw(key.server, "SADD", "__slb:boards", name)
end

local ON_ONE_BOARD = { "play", "play", "play", "set_profile", "set_profile", "ban_on_one", "list_as_released" }
local ON_A_REALM = { "create", "create", "delete", "ban_on_all", "ban_on_all", "ban_on_all", "erase", "look", "look" }

return function(lb, servers, seed, step_count)
  local world = { lb = lb, servers = servers, random = support.random(seed), runs = {}, banned = {}, profiles = {} }
  for _, realm in ipairs(REALMS) do
    world.banned[realm], world.profiles[realm] = {}, {}
  end
  setmetatable(world, World)
  while #world.runs < 5 do
    steps.create(world)
  end
  for _ = 1, step_count do
    steps[world.random(ON_ONE_BOARD)](world)
    steps[world.random(ON_A_REALM)](world)
    world:check_every_board()
  end
end
