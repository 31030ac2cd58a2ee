"""`dfc view`: a page that shows a scene, and the server that runs the scene for it."""
