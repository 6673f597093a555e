ACCESS_KEY, SECRET_KEY = "dummy-access-4f1c", "dummy-secret-9b7e"
