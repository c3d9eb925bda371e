"""The public verbs. Each joins the parts below it."""
