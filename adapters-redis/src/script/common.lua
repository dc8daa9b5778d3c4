-- What decide.lua shares with a meter. A meter is three functions, which work on the key in hand:
--
--   open(stored, stored_at, waited_for, returned)  the tokens that are free
--   time_until(tokens, taken)                      the time until `tokens` are free, once `taken` are gone
--   save(taken)                                    the text to store, and the time from which it no longer matters

-- The key in hand, its time, and how long its tokens stay good.
local key, now, hold

local ceil, floor, max, min = math.ceil, math.floor, math.max, math.min

local function text(number)
  return format('%.0f', number)
end

local function conflict(what)
  error({ err = 'PACELINE ' .. what })
end
