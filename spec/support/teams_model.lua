-- The model of a board with teams. It sums a team's members anew for every read.
local Arena = require("spec.support.arena_model")
local plain = require("spec.support.model_run")
local support = require("spec.support")

-- Players have the same names, so that a ban of one must not reach a team.
local SCOPES = { "a", "{x}", "玩家", "p:1", "p:10" }

local Teams = setmetatable({}, { __index = Arena })
Teams.__index = Teams

function Teams.scopes() return SCOPES end

function Teams.request_key(_, _, id, request_id) return request_id and id .. "\0/" .. request_id end

-- Where a write goes, if the player has moved away from its team and has no entry there.
function Teams:follow(board, id)
  local to = self:counter(board, id).moved_to
  local has_entry = self:ranking(board)[id] and not self.banned[id]
  return to and not has_entry and self:follow(support.merged(board, { scope = to }), id) or board
end

function Teams:move(board, id, to, options)
  local request = self:request_key(board, id, options.request_id and "move/" .. options.request_id)
  local is_repeat = request and self.requests[request]
  local outcome = Arena.move(self, board, id, to, options)
  if
    type(outcome) == "boolean"
    and not is_repeat
    and to ~= board.scope
    and (outcome or not self:counter(board, id).moved_to)
  then
    self:counter(board, id).moved_to, self:counter(support.merged(board, { scope = to }), id).moved_to = to, nil
  end
  return outcome
end

function Teams:fits(fields) return fields.f1 >= 0 and Arena.fits(self, fields) end

-- A model whose only ranking is that of the teams.
function Teams:totals(board)
  local definition = self.definition
  local totals = Arena.new({ fields = { { name = "f1", order = "desc" } }, ranking = definition.ranking })
  totals.definition.tiebreak = definition.tiebreak
  for _, scope in ipairs(SCOPES) do
    local own = { week = board.week, period = board.period, snapshot = board.snapshot, scope = scope }
    local members, stored, total, stamp = Arena.list(self, own), self:ranking(own), 0, 0
    for _, member in ipairs(plain.slice(members, 1, definition.teams ~= true and definition.teams.top or #members)) do
      total = total + member.fields.f1
      if member.fields.f1 > 0 then stamp = math.max(stamp, stored[member.player_id].stamp) end
    end
    local team = { player_id = scope, fields = { f1 = total }, data = self.badges[scope], stamp = stamp }
    totals:ranking({})[scope] = members[1] and team
  end
  return totals
end

function Teams:list(board) return board.teams and self:totals(board):list({}) or Arena.list(self, board) end

function Teams:count_before_top(board) return #self:list(board) end

return Teams
