"""Names for agents, networks, sharing rules, markets and analyses: built in, or the user's own."""
