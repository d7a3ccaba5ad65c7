-- Plays one history on three realms and on a single one, merges the three, and compares all that can be read.
local assert = require("luassert")
local json = require("dkjson")
local plain = require("spec.support.model_run")
local support = require("spec.support")

local must = support.must_without_times
local REALMS, DAY = { "s1", "s2", "s3" }, 86400
-- The week of Europe's change to summer time.
local WEDNESDAY = 1805889600
local ALL = { all = true }

-- Every realm has the players 1 to 9 and the teams 1 to 3. The last of each is left out of the sources.
local function new_id(id, realm) return realm == "s1" and id or id ~= "9" and realm .. "/" .. id end
local function new_scope(scope, realm)
  return (realm == "s1" or scope == "eu") and scope or scope ~= "3" and realm .. "/" .. scope
end

local function random_definition(random)
  local kind = random({ "plain", "plain", "teams", "span" })
  local definition = plain.random_definition(random, { shards = kind ~= "teams" and random({ 1, 1, 3 }) or nil })
  local function perhaps(value) return random(1, 3) == 1 and value or nil end
  for _, field in ipairs(definition.fields) do
    field.bits = field.bits and 40
  end
  definition.period = random({ false, "week", { every = "day", keep = 2, time_zone = "Europe/Berlin" } }) or nil
  definition.max_attempts, definition.versions, definition.qualifying =
    random({ false, false, 4, { n = 2, every = "day" } }) or nil, perhaps(true), perhaps(2)
  definition.profiles, definition.journal_s = random({ false, true, "realm" }) or nil, perhaps(DAY)
  definition.snapshots, definition.request_ttl_s = perhaps({ every = "day", keep = 2 }), 3600
  if kind == "teams" then
    definition.teams, definition.fields[1].order, definition.max_entries = random({ true, { top = 2 } }), "desc", nil
  elseif kind == "span" then
    definition.period = { every = "day", span = 3 }
  end
  definition.idle_s = kind ~= "span" and perhaps(2.5 * DAY) or nil
  if random(1, 2) == 1 then plain.add_ratings(random, definition) end
  return definition
end

local World = {}
World.__index = World

-- Makes the call on a realm, and on the single one unless the merge will leave it out.
-- `call` takes the proxy, the player and the scope.
function World:on_both(realm, id, scope, call)
  local ids, scopes = { id, new_id(id, realm) }, { scope, scope and new_scope(scope, realm) }
  if self.is_merged then
    if not ids[2] or scope and not scopes[2] then return end
    realm, ids[1], scopes[1] = "s1", ids[2], scopes[2]
  end
  local own = { call(self.lb:realm(realm), ids[1], scopes[1]) }
  if not ids[2] or scope and not scopes[2] then return end
  local single = { call(self.single, ids[2], scopes[2]) }
  assert.equal(single[1], own[1], tostring(own[2]))
  if self.is_merged and own[1] then assert.same(single, own, json.encode({ self.boards, single, own })) end
end

function World:step()
  local random = self.random
  local realm, id, board, choice = random(REALMS), tostring(random(1, 9)), random(self.boards), random(1, 30)
  local definition, name = board.definition, board.name
  local scope = definition.teams and tostring(random(1, 3)) or random({ false, false, "eu", "1", "3" }) or nil
  local fields, options = {}, { data = random(1, 4) == 1 and "d" .. random(1, 9) or nil, with_rank = self.is_merged }
  for _, field in ipairs(definition.fields) do
    fields[field.name] = random(0, 3)
  end
  -- Among teams an id goes by the player alone, and the single realm never hears of the team that is left out.
  options.request_id, options.version =
    random(1, 3) == 1 and scope ~= "3" and "r" .. random(1, 2) or nil, definition.versions and random(1, 9)
  local team, profile = tostring(random(1, 2)), { [random({ "name", "title" })] = random(1, 99) }

  if choice <= 2 then
    local method, where = random({ "ban_player", "unban_player" }), random({ name, ALL })
    self:on_both(realm, id, nil, function(lb, player) return lb[method](lb, where, player) end)
  elseif choice <= 5 and definition.profiles then
    self:on_both(realm, id, nil, function(lb, player) return lb:set_profile(name, player, profile) end)
  elseif choice == 6 and definition.teams then
    self:on_both(
      realm,
      "1",
      scope,
      function(lb, _, own) return lb:set_data({ name = name, teams = true }, own, profile) end
    )
  elseif choice <= 9 and definition.teams and scope ~= "3" then
    self:on_both(
      realm,
      id,
      scope,
      function(lb, player, own) return lb:move_entry({ name = name, scope = own }, player, (own:gsub("%d$", team))) end
    )
  elseif choice == 10 then
    self:on_both(
      realm,
      id,
      scope,
      function(lb, player, own) return lb:remove_entry({ name = name, scope = own }, player) end
    )
  else
    self:on_both(
      realm,
      id,
      scope,
      function(lb, player, own) return lb:set_entry({ name = name, scope = own }, player, fields, options) end
    )
  end
end

local function pay(lb, board)
  local paid = {}
  must(lb:settle(board.name, function(entries, about)
    for _, entry in ipairs(entries) do
      entry.grant_id, entry.reached_at = nil, nil
      paid[table.concat({ about.id, about.scope or "", entry.player_id }, " ")] =
        { entry, about.team_rank, about.count }
    end
  end))
  return paid
end

function World:play_day(steps)
  for _ = 1, steps do
    self:step()
  end
end

function World:next_day()
  self.now = self.now + DAY
  must(self.lb:set_time(self.now))
  must(self.lb:maintain())
  for _, board in ipairs(self.boards) do
    if board.is_paid then
      local expected = pay(self.single, board)
      for _, realm in ipairs(REALMS) do
        local paid = pay(self.lb:realm(realm), board)
        if self.is_merged then assert.same(realm == "s1" and expected or {}, paid) end
      end
    end
  end
end

local function contents(lb, board)
  local name, found = board.name, { bans = must(lb:list_bans(board.name)).player_ids }
  table.sort(found.bans)
  for _, period in ipairs(board.definition.period and must(lb:list_periods(name)) or { "total" }) do
    period = period.id or period
    for _, scope in ipairs(support.joined({ false }, must(lb:list_scopes({ name = name, period = period })))) do
      local entries = must(lb:top_n({ name = name, period = period, scope = scope or nil }, 100))
      found[period .. ":" .. tostring(scope)] = entries[1] and entries
    end
    local teams = board.definition.teams and must(lb:top_n({ name = name, period = period, teams = true }, 100)) or {}
    found[period] = teams[1] and teams
  end
  return found
end

function World:compare()
  local merged = self.lb:realm("s1")
  for _, board in ipairs(self.boards) do
    local expected, found = contents(self.single, board), contents(merged, board)
    for key in pairs(support.merged(expected, found)) do
      assert.same(expected[key], found[key], json.encode({ board, key, expected[key], found[key] }))
    end
  end
  assert.same(must(self.single:list_bans(ALL)), must(merged:list_bans(ALL)))
end

function World:restore_one()
  local board, path = self.random(self.boards), os.tmpname()
  for _, lb in ipairs({ self.single, self.lb:realm("s1") }) do
    must(lb:export_board(board.name, path))
    must(lb:delete_board(board.name, { unpaid = "drop" }))
    must(lb:import_board(path))
  end
  os.remove(path)
end

return function(lb, seed)
  local random = support.random(seed)
  local world =
    setmetatable({ lb = lb, single = lb:realm("one"), random = random, boards = {}, now = WEDNESDAY }, World)
  must(lb:set_time(WEDNESDAY))
  for n = 1, 4 do
    local board = { name = "b" .. n, definition = random_definition(random) }
    board.is_paid, world.boards[n] = board.definition.period and random(1, 3) > 1, board
    for _, realm in ipairs(support.joined(REALMS, { "one" })) do
      must(lb:realm(realm):create_board(board.name, board.definition))
    end
  end
  for _ = 1, random({ 1, 3, 6 }) do
    world:play_day(60)
    world:next_day()
  end
  world:play_day(200)

  local function merge(previews)
    return must(lb:merge_realms({ "s2", "s3" }, "s1", { map_id = new_id, map_scope = new_scope, preview = previews }))
  end
  local preview = merge(true)
  assert.same(preview, merge())
  world.is_merged = true
  world:compare()
  for day = 1, 7 do
    world:play_day(day == 1 and 150 or 30)
    if day == 2 then world:restore_one() end
    if day <= 3 then merge() end
    world:next_day()
  end
  world:compare()
end
