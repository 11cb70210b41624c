"""What the page shows, as plain JSON values. Reading it is no access and changes no note."""
