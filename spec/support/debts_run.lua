-- A run over the whole life of a board that pays, with handlers that fail. It knows only who is owed.
local Grants = require("spec.support.grants")
local assert = require("luassert")
local support = require("spec.support")

local must = support.must_without_times
local HOUR, DAY = 3600, 86400
-- Half past noon. The clock moves by hours, so it never stands on the end of a day or on the snapshot at 21:00.
local START = 1798029000
local PLAYERS, SCOPES = { "ada", "bo", "cy", "di", "玩家" }, { "red", "blue" }

local function copy(value)
  if type(value) ~= "table" then return value end
  local copied = {}
  for key, inner in pairs(value) do
    copied[key] = copy(inner)
  end
  return copied
end

local function day_of(time) return os.date("!%Y-%m-%d", time) end

local Run = {}
Run.__index = Run

-- A period or a snapshot, whose `debts` are "owed", "excused" or "delivered", by scope and player.
function Run:occasion(kind, id)
  local all = self.board[kind]
  all[id] = all[id] or { debts = {} }
  return all[id]
end

function Run:today() return self:occasion("periods", day_of(self.board.now)) end

function Run:debts_today(scope)
  local debts = self:today().debts
  debts[scope] = debts[scope] or {}
  return debts[scope]
end

function Run:catch_up()
  local board = self.board
  while board.now < self.now do
    if (board.now + HOUR) % DAY < HOUR then self:today().has_ended = true end
    board.now = board.now + HOUR
    if board.now % DAY == 21.5 * HOUR then
      board.snapshots[day_of(board.now)] = { debts = copy(self:today().debts), has_ended = true }
    end
  end
end

function Run:wait(hours)
  self.now = self.now + hours * HOUR
  must(self.lb:set_time(self.now))
  self:catch_up()
end

function Run:create()
  self.life, self.backup = self.life + 1, nil
  self.board = { now = self.now, periods = {}, snapshots = {}, banned = {} }
  must(self.lb:create_board(self.name, self.definition))
  assert.equal(0, must(self.lb:settle(self.name, error, { snapshots = false })))
end

function Run:ranking()
  local scope = not self.definition.league and self.random(SCOPES) or nil
  return { name = self.name, scope = scope }
end

function Run:each_open_debt(kind, visit)
  for id, occasion in pairs(self.board[kind]) do
    for scope, debts in pairs(occasion.has_ended and not occasion.is_paid and occasion.debts or {}) do
      for player in pairs(debts) do
        visit(debts, player, table.concat({ kind, id, scope, player }, " "))
      end
    end
  end
end

-- The handler fails from its `pages`th call on, before or after it has granted.
function Run:settle(kind, pages)
  local banned, grants_first = self.board.banned, self.random(1, 2) == 1
  -- A payout may pass the place of a player who is banned.
  self:each_open_debt(kind, function(debts, player)
    if banned[player] and debts[player] == "owed" then debts[player] = "excused" end
  end)
  local calls = {}
  local ok, err = self.lb:settle(self.name, function(entries, about)
    pages = pages - 1
    if pages >= 0 or grants_first then table.insert(calls, { entries, about }) end
    return pages >= 0
  end, { snapshots = kind == "snapshots", page_size = self.random(1, 3) })
  for _, call in ipairs(calls) do
    self:receive(kind, call[1], call[2])
  end
  if pages < 0 then return support.fails("handler_failed", "", ok, err) end
  must(ok, err)
  self:each_open_debt(kind, function(debts, player, debt) assert.not_equal("owed", debts[player], debt) end)
  for _, occasion in pairs(self.board[kind]) do
    occasion.is_paid = occasion.has_ended
  end
end

function Run:receive(kind, entries, about)
  local occasion, ranking = self:occasion(kind, about.id), table.concat({ self.life, kind, about.id, about.scope }, " ")
  local debts = occasion.debts[about.scope] or {}
  for _, entry in ipairs(entries) do
    local id = entry.player_id
    local is_owed = occasion.has_ended and not occasion.is_paid and debts[id] and not self.board.banned[id]
    assert.is_true(is_owed or false, ranking .. " owes nothing to " .. id)
    self.grants:receive(ranking, entry)
    debts[id] = "delivered"
  end
end

function Run:settle_all()
  self:settle("snapshots", math.huge)
  self:settle("periods", math.huge)
end

local steps = {}

function steps.play(run)
  for _ = 1, 4 do
    local ranking, id = run:ranking(), run.random(PLAYERS)
    local result = must(run.lb:set_entry(ranking, id, { score = run.random(1, 3) }))
    if not run.board.banned[id] then run:debts_today(result.scope or ranking.scope)[id] = "owed" end
  end
end

function steps.wait(run) run:wait(run.random({ 3, 10, 24, 80 })) end

function steps.pay(run) run:settle(run.random({ "periods", "snapshots" }), run.random({ 0, 1, 3, math.huge })) end

function steps.maintain(run) must(run.lb:maintain(run.name)) end

function steps.ban_or_pardon(run)
  local id, banned = run.random(PLAYERS), run.board.banned
  must(run.lb[banned[id] and "unban_player" or "ban_player"](run.lb, run.name, id))
  banned[id] = not banned[id] or nil
end

function steps.cheat_and_revert(run)
  run:wait(1)
  local since = run.now - HOUR / 2
  must(run.lb:set_entry(run:ranking(), "bot", { score = 9000 }))
  run:wait(run.random({ 1, 12, 30 }))
  if run.random(1, 2) == 1 then steps.maintain(run) end
  must(run.lb:ban_player(run.name, "bot"))
  must(run.lb:revert_player(run.name, "bot", since))
  must(run.lb:unban_player(run.name, "bot"))
end

function steps.move(run)
  if run.definition.league then return end
  local from, id = run.random(1, 2), run.random(PLAYERS)
  local source, target = run:debts_today(SCOPES[from]), run:debts_today(SCOPES[3 - from])
  assert.equal(
    source[id] ~= nil,
    must(run.lb:move_entry({ name = run.name, scope = SCOPES[from] }, id, SCOPES[3 - from]))
  )
  source[id], target[id] = nil, source[id] or target[id]
end

function steps.alter(run)
  local definition = run.definition
  definition.period.keep = run.random(0, 2)
  if not (definition.league or definition.teams) then definition.shards = run.random(1, 3) end
  definition.profiles = not definition.profiles or nil
  must(run.lb:alter_board(run.name, definition, { drop = { "profiles" } }))
end

function steps.back_up(run)
  must(run.lb:export_board(run.name, run.path))
  run.backup = { board = copy(run.board), definition = copy(run.definition) }
end

-- The backup may be old, and what was paid since is then delivered again.
function steps.restore(run, name)
  if not run.backup then steps.back_up(run) end
  must(run.lb:delete_board(run.name, { unpaid = "drop" }))
  run.name, run.board, run.definition = name or run.name, copy(run.backup.board), copy(run.backup.definition)
  must(run.lb:import_board(run.path, { name = run.name }))
  run:catch_up()
end

function steps.restore_under_another_name(run)
  steps.restore(run, run.name .. "'")
  -- From here on it is another board than the one in the file.
  run.backup = nil
end

-- Twice, so that one period's id is paid in two lives.
function steps.create_again(run)
  for _ = 1, 2 do
    steps.play(run)
    must(run.lb:close_board(run.name))
    run:today().has_ended = true
    run:settle_all()
    must(run.lb:delete_board(run.name, { unpaid = "drop" }))
    run:create()
  end
end

local STEPS = { "create_again", "restore_under_another_name", "restore", "back_up", "alter", "maintain" }
for _ = 1, 2 do
  STEPS = support.joined(STEPS, { "play", "play", "wait", "wait", "pay", "pay", "ban_or_pardon", "move" })
end
STEPS[#STEPS + 1] = "cheat_and_revert"

return function(lb, seed, step_count, rules)
  local random = support.random(seed)
  local definition = support.merged(rules, {
    operator = "add",
    ranking = random({ "ordinal", "competition" }),
    period = { every = "day", keep = random(0, 1) },
    snapshots = { every = "day", at = "21:00", pay = true, keep = random(0, 1) },
    journal_s = 2 * DAY,
  })
  local run = setmetatable({ lb = lb, random = random, definition = definition, grants = Grants.new() }, Run)
  run.name, run.now, run.life, run.path = "debts" .. seed, START, 0, os.tmpname()
  must(lb:set_time(run.now))
  run:create()
  for _ = 1, step_count do
    steps[random(STEPS)](run)
  end
  run:wait(24)
  run:settle_all()
  os.remove(run.path)
  assert.not_nil(next(run.grants.id_of))
end
