"""The paper's models, which look a user up by key."""
