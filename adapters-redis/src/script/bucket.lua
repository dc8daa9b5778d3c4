-- A token bucket. A token is `per_token` credits, and each microsecond earns `per_micro` of them.
--
-- It stores what is owed, not what is left. So a missing key is the same as a paid-off one for any burst, and the key
-- can expire without making a token. Those two numbers, and `rate` as their stored text, come from shortcut.lua.

local owed

local function open(stored, stored_at, waited_for, returned)
  local old_owed, old_rate = 0, rate
  if stored then old_owed, old_rate = string.match(stored, '(%S+)(.*)') end
  local old_per_micro, old_per_token = per_micro, per_token
  if old_rate ~= rate then old_per_micro, old_per_token = string.match(old_rate, '(%S+) (%S+)') end

  -- While somebody waits, and just after, the bucket may overfill by what a late timer would otherwise lose.
  local least = waited_for and -min(slack * old_per_micro, 2 ^ 51) or 0
  -- The product is rounded only when it is far more than can be owed.
  owed = max(old_owed - (now - stored_at) * old_per_micro, least)

  if old_rate ~= rate then
    -- The last factor outweighs the rounding of the others, so that the debt never shrinks.
    owed = ceil(max(owed, 0) * per_token / old_per_token * (1 + 2 ^ -50))
    if owed > 2 ^ 52 then conflict('a debt too large to count at this rate') end
  end
  if returned > 0 then owed = max(owed - returned * per_token, min(owed, 0)) end
  return floor((most * per_token - owed) / per_token)
end

local function time_until(tokens, taken)
  return ceil((owed + taken * per_token + (tokens - most) * per_token) / per_micro)
end

local function save(taken)
  owed = owed + taken * per_token
  return text(owed) .. rate, now + owed / per_micro
end
