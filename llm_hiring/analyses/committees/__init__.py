"""Mixed committees, by kind of agent."""
