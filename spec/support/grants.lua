-- The rule of every payout: a debt is delivered under one grant id, and no two debts share one.
local assert = require("luassert")

local Grants = {}
Grants.__index = Grants

function Grants.new() return setmetatable({ id_of = {}, debt_of = {} }, Grants) end

-- `ranking` is the model's own name for what is paid. This takes the id and the time out of the entry, and tells
-- whether the id is new.
function Grants:receive(ranking, entry)
  local debt, id = ranking .. " to " .. entry.player_id, entry.grant_id
  local is_new = not self.id_of[debt]
  assert.equal(self.id_of[debt] or id, id, debt .. " has two grant ids")
  assert.equal(self.debt_of[id] or debt, debt, "two debts share a grant id")
  self.id_of[debt], self.debt_of[id], entry.grant_id, entry.reached_at = id, debt, nil, nil
  return is_new
end

return Grants
