-- Reads random realms or scopes as one, and compares every answer with the sources' own lists, sorted together.
local Arena = require("spec.support.arena_model")
local Teams = require("spec.support.teams_model")
local assert = require("luassert")
local plain = require("spec.support.model_run")
local process = require("spec.support.process")
local support = require("spec.support")

local must, slice = support.must_without_times, plain.slice
local REALMS, SCOPES = { "s1", "s17", "s1:a", "{区}", "7", "empty" }, Teams.scopes()
local WEDNESDAY, WEEK = 1798027200, 7 * 86400

local function shuffled_part(random, list)
  local rest, part = support.joined(list), {}
  for index = 1, random(1, #list) do
    part[index] = table.remove(rest, random(1, #rest))
  end
  return part
end

-- What all sources must agree on, and a function that gives each its own rest.
local function random_definitions(random, has_teams)
  local fields, kind = {}, random({ {}, {}, { type = "number" }, { type = "int64" }, { bits = 3 } })
  for index = 1, random({ 1, 1, 2, 3 }) do
    local order = has_teams and index == 1 and "desc" or random({ "asc", "desc" })
    fields[index] = support.merged(kind, { name = "f" .. index, order = order })
  end
  local common = {
    fields = fields,
    tiebreak = random({ "player_id", "player_id", "earliest", "latest" }),
    ranking = random({ "ordinal", "competition" }),
    period = "week",
    spare_factor = 10,
  }
  return function()
    local own = { profiles = random({ false, true, "realm" }) or nil, snapshots = { keep = 9 } }
    if has_teams then return support.merged(common, own, { teams = random({ true, { top = 2 } }) }) end
    own.shards, own.max_entries = random({ 1, 1, 3 }), random({ false, false, 5, 9 }) or nil
    own.snapshots.top = own.shards == 1 and random({ false, false, 6 }) or nil
    return support.merged(common, own)
  end
end

local World = {}
World.__index = World

function World:create(realm, definition)
  local model = Arena.new(definition)
  model.definition, model.badges, model.scopes = definition, {}, Teams.scopes
  must(self.lb:realm(realm):create_board("b", definition))
  model.ranges = must(self.lb:describe_board(realm .. ":b")).ranges
  for _, range in pairs(model.ranges) do
    range.min, range.max = tonumber(range.min), tonumber(range.max)
  end
  self.models[realm] = definition.teams and setmetatable(model, Teams) or model
  table.insert(self.stored, realm)
  self.judge = self.judge or model
end

-- Few values, so that most entries tie.
function World:fields()
  local fields = {}
  for _, field in ipairs(self.judge.definition.fields) do
    fields[field.name] = self.random(0, 3)
  end
  return fields
end

function World:write()
  local random = self.random
  local realm, id, fields = random(self.stored), random(plain.IDS), self:fields()
  local model, options = self.models[realm], { data = random(1, 3) == 1 and realm .. random(1, 9) or nil }
  local board = { name = realm .. ":b", scope = random({ SCOPES[1], SCOPES[1], random(SCOPES) }) }
  model.clock = self.clock
  assert.equal(model:write(board, id, fields, options), must(self.lb:set_entry(board, id, fields, options)).status)
  self.clock = model.clock
  if model.definition.profiles and random(1, 3) == 1 then
    model.profiles[id] = { realm = realm }
    must(self.lb:set_profile(board.name, id, model.profiles[id]))
  end
end

function World:take_snapshots(id)
  for _, realm in ipairs(self.stored) do
    must(self.lb:take_snapshot(realm .. ":b", id))
    self.models[realm]:copy({ id = id })
    self.models[realm]:maintain(id)
  end
end

-- One source's entries, their stamps, and how many a snapshot's top has left out.
function World:of_source(group, label)
  local model = self.models[group.realms and label or group.name:sub(1, -3)]
  if not model then return {}, {}, 0 end
  local board = { period = group.period, snapshot = group.snapshot, scope = group.scopes and label or group.scope }
  if group.teams then
    model, board = model:totals(board), {}
  end
  local list = model:list(board)
  return list, model:ranking(board), Arena.count_before_top(model, board) - #list
end

function World:judge_of(group) return group.teams and self.judge:totals({}) or self.judge end

function World:list(group)
  local judge, all, left_out = self:judge_of(group), {}, 0
  for _, label in ipairs(group.realms or group.scopes) do
    local list, stored, beyond_top = self:of_source(group, label)
    for _, entry in ipairs(list) do
      entry[group.realms and "realm" or "scope"] = label
      all[#all + 1] = { entry = entry, place = #all, stamp = stored[entry.player_id].stamp }
    end
    left_out = left_out + beyond_top
  end
  local tiebreak = judge.definition.tiebreak
  table.sort(all, function(a, b)
    if not judge:are_equal(a.entry.fields, b.entry.fields) then
      return judge:is_better(a.entry.fields, b.entry.fields)
    end
    if tiebreak == "player_id" or a.stamp == b.stamp then return a.place < b.place end
    return (a.stamp < b.stamp) == (tiebreak == "earliest")
  end)
  return self:numbered(group, support.column(all, "entry"), "rank"), left_out
end

function World:numbered(group, entries, key)
  local numbered = self:judge_of(group):numbered(entries, key)
  for place, entry in ipairs(entries) do
    numbered[place] = support.merged(entry, { [key] = numbered[place][key] })
  end
  return numbered
end

-- What one call sees: the proxy, the sources, and their entries as one list.
local View = {}
View.__index = View

function World:view()
  local random = self.random
  local group = support.merged(random({ {}, {}, { period = "previous" }, { snapshot = random(self.snapshots) } }))
  local view = setmetatable({ world = self, random = random, group = group, lb = self.lb }, View)
  if random(1, 4) == 1 then
    group.name, group.scopes = random(self.stored) .. ":b", shuffled_part(random, SCOPES)
  else
    group.name, group.realms = "b", shuffled_part(random, REALMS)
    group.teams = self.judge.definition.teams and random(1, 2) == 1 or nil
    group.scope = not group.teams and SCOPES[1] or nil
    local realm = random(REALMS)
    view.lb = self.lb:realm(realm)
    for _, listed in ipairs(group.realms) do
      view.home = listed == realm and realm or view.home
    end
  end
  view.list, view.left_out = self:list(group)
  view.ids = group.teams and SCOPES or plain.IDS
  return view
end

local function source_of(entry) return entry.realm or entry.scope end

local function find_in(list, source, id)
  for place, entry in ipairs(list) do
    if entry.player_id == id and source_of(entry) == source then return entry, place end
  end
end

-- The entry that a call means by this id.
function View:find(id)
  for _, source in ipairs(self.home and { self.home } or self.group.realms or self.group.scopes) do
    local entry, place = find_in(self.list, source, id)
    if entry then return entry, place end
  end
end

function View:call(method, ...)
  if self.random(1, 4) > 1 then return must(self.lb[method](self.lb, self.group, ...)) end
  return must(support.unpack(must(self.lb:batch({ { method, self.group, ... } }))[1]))
end

-- Options that may ask for `previous_rank`, which the list then has.
function View:options()
  if self.random(1, 3) > 1 or self.group.period or self.group.snapshot then return {} end
  local baseline = self.random({ { period = "previous" }, { snapshot = self.random(self.world.snapshots) } })
  local earlier = self.world:list(support.merged(self.group, baseline))
  for _, entry in ipairs(self.list) do
    entry.previous_rank = (find_in(earlier, source_of(entry), entry.player_id) or { rank = 0 }).rank
  end
  return { compare_to = baseline }
end

function View:has_a_board()
  for _, realm in ipairs(self.group.realms or self.world.stored) do
    if self.world.models[realm] then return true end
  end
  return false
end

local reads = {}

function reads.top_n(view)
  local n, options = view.random({ 1, 3, 10, 300 }), view:options()
  assert.same(slice(view.list, 1, n), view:call("top_n", n, options))
end

function reads.range(view)
  local first, options = view.random(1, #view.list + 2), view:options()
  local last = first + view.random(0, 9)
  assert.same(slice(view.list, first, last), view:call("range", first, last, options))
end

function reads.get_entry(view, id)
  local options = view:options()
  assert.same((view:find(id)), (view:call("get_entry", id, options)))
end

function reads.get_rank(view, id) assert.equal((view:find(id) or { rank = 0 }).rank, view:call("get_rank", id)) end

function reads.around(view, id)
  local n, options, _, place = view.random(1, 12), view:options(), view:find(id)
  local first = place and math.max(1, math.min(place - math.floor(n / 2), #view.list - n + 1))
  assert.same(place and slice(view.list, first, first + n - 1) or {}, view:call("around", id, n, options))
end

function reads.among(view)
  local ids, options, wanted, found = shuffled_part(view.random, view.ids), view:options(), {}, {}
  for _, id in ipairs(ids) do
    wanted[view:find(id) or false] = true
  end
  for _, entry in ipairs(view.list) do
    found[#found + 1] = wanted[entry] and entry or nil
  end
  assert.same(view.world:numbered(view.group, found, "group_rank"), view:call("among", ids, options))
end

function reads.count(view)
  local min, max, count = view.random({ false, 0.5, 1, 2 }) or nil, view.random({ false, 0, 2, 2.5 }) or nil, 0
  for _, entry in ipairs(view.list) do
    if entry.fields.f1 >= (min or 0) and entry.fields.f1 <= (max or math.huge) then count = count + 1 end
  end
  assert.equal(count, view:call("count", { min = min, max = max }))
end

function reads.percentile(view, id)
  local own, below = view:find(id), view.left_out
  for _, entry in ipairs(own and view.list or {}) do
    below = below + (entry.rank > own.rank and 1 or 0)
  end
  assert.equal(own and below * 100 / (#view.list + view.left_out), (view:call("percentile", id)))
end

function reads.rank_for_fields(view)
  if not view:has_a_board() then return end
  local fields, better = view.group.teams and { f1 = view.random(0, 9) } or view.world:fields(), 0
  for _, entry in ipairs(view.list) do
    better = better + (view.world:judge_of(view.group):is_better(entry.fields, fields) and 1 or 0)
  end
  assert.equal(better + 1, view:call("rank_for_fields", fields))
end

function reads.sample(view, id)
  local first, n, allowed = view.random(1, 5), view.random(1, 6), {}
  local last = view.random({ first, first + 7, 1e9 })
  for _, entry in ipairs(slice(view.list, first, last)) do
    allowed[#allowed + 1] = entry ~= view:find(id) and entry or nil
  end
  local drawn, above = view:call("sample", { first = first, last = last, n = n, exclude = { id } }), 0
  assert.equal(math.min(n, #allowed), #drawn)
  for _, entry in ipairs(drawn) do
    local expected, place = find_in(allowed, source_of(entry), entry.player_id)
    assert.same({ expected, true }, { entry, place and place > above })
    above = place
  end
end

function reads.page(view)
  local list, limit, page = view.list, view.random(2, 15), nil
  for first = 1, math.max(#list, 1), limit do
    page = must(view.lb:page(view.group, { limit = limit, cursor = page and page.next }))
    assert.same(slice(list, first, first + limit - 1), page.entries)
  end
  assert.is_nil(page.next)
  for last = #list - #page.entries, 1, -limit do
    page = must(view.lb:page(view.group, { limit = limit, cursor = assert(page.previous) }))
    assert.same(slice(list, last - limit + 1, last), page.entries)
  end
  assert.is_nil(page.previous)
end

function reads.export_csv(view)
  if not view:has_a_board() then
    return support.fails("board_not_found", {}, view.lb:export_csv(view.group, "unused"))
  end
  local path, rows, expected = os.tmpname(), {}, {}
  assert.equal(#view.list, must(view.lb:export_csv(view.group, path)))
  for rank, source, value in process.read_file(path):gmatch('\n(%d+),[^,]*,"?([^,"]*)"?,(%d+)') do
    rows[#rows + 1] = { tonumber(rank), source, tonumber(value) }
  end
  os.remove(path)
  for place, entry in ipairs(view.list) do
    expected[place] = { entry.rank, source_of(entry), entry.fields.f1 }
  end
  assert.same(expected, rows)
end

local READS = {}
for name in pairs(reads) do
  READS[#READS + 1] = name
end
table.sort(READS)

function World:play(writes)
  for _ = 1, writes do
    self:write()
  end
  local realm, id, change = self.random(self.stored), self.random(plain.IDS), self.random({ "ban", "ban", "unban" })
  must(self.lb[change .. "_player"](self.lb, realm .. ":b", id))
  self.models[realm][change](self.models[realm], id)
end

return function(lb, seed, read_count, has_teams)
  local random = support.random(seed)
  local world = setmetatable({ lb = lb, random = random, models = {}, stored = {}, clock = 0 }, World)
  local definition = random_definitions(random, has_teams)
  must(lb:set_time(WEDNESDAY))
  for _, realm in ipairs(slice(REALMS, 1, #REALMS - 1)) do
    world:create(realm, definition())
  end
  world:play(150)
  world:take_snapshots("last week")
  must(lb:set_time(WEDNESDAY + WEEK))
  for _, model in pairs(world.models) do
    model.week = 1
  end
  world:play(150)
  world:take_snapshots("this week")
  world.snapshots = { "last week", "this week", "latest" }
  for _ = 1, read_count do
    if random(1, 10) == 1 then world:play(10) end
    local view, read = world:view(), random(READS)
    local ok, failure = pcall(reads[read], view, random(view.ids))
    local text = not ok and tostring(type(failure) == "table" and failure.message or failure)
    assert(
      ok,
      ("%s of %s from %s: %s"):format(read, require("dkjson").encode(view.group), view.home or "none", text or "")
    )
  end
end
