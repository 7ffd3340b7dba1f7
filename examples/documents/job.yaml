name: contracts
task: Which contracts must we act on first, and what do they cost us each month?
workspace: ./contracts
items: {glob: "contracts/*"}
each: Read {item}, and give its fee, its end date and the notice that it needs.
agent: reader
fields:
  fee: Fee a month, with its currency
  ends: The date on which it ends
  notice: Notice needed to end it
budget: 1.00
